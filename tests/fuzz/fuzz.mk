# Each tests/fuzz/fuzz_NAME.c is a libFuzzer target, seeded from tests/fuzz/corpus/NAME and, if
# there is one, tests/fuzz/NAME.dict. `make fuzz` runs each for FUZZ_SECONDS, `make fuzz-NAME` one.
# New inputs and findings go to $(BUILD)/fuzz; to replay one, pass it to the target's program there.
CI_PACKAGES += clang libclang-rt-dev

FUZZ_SECONDS ?= 60
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_RUNS := $(FUZZ_NAMES:%=fuzz-%)

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(server_LINK)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

.PHONY: fuzz fuzz-programs $(FUZZ_RUNS)
fuzz: $(FUZZ_RUNS)

fuzz-programs:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang SANITIZE=address,undefined \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' $(FUZZ_NAMES:%=$(FUZZ_BUILD)/fuzz_%)

# Its daemon keeps jobs from input to input, so it looks for leaks itself whenever that has stopped.
# With so many features, the entropic schedule would take a large share of the time.
fuzz-dispatch: FUZZ_FLAGS := -detect_leaks=0 -entropic=0
# Each search for leaks walks the quarantine.
fuzz-dispatch: export ASAN_OPTIONS += quarantine_size_mb=32

$(FUZZ_RUNS): fuzz-%: fuzz-programs
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_BUILD)/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 $(FUZZ_FLAGS) \
		-print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(FUZZ_BUILD)/corpus/$* $(wildcard tests/fuzz/corpus/$*)
