BENCH_PACKAGES += default-jdk-headless

$(BUILD)/bench/executor_bench: $(BUILD)/obj/tests/bench/executor_bench.o $(executor_LINK)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^
