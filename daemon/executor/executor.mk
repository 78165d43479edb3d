$(BUILD)/count_primes: $(call objects,daemon/executor/example) $(executor_LINK)
	$(LINK) -o $@ $^

.PHONY: test-executor-example
test-unit-executor: test-executor-example
test-executor-example: $(BUILD)/count_primes
	output=$$($<) && test "$$output" = "78498 primes"
