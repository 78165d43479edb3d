# BENCH_FLAGS goes to the script, as in BENCH_FLAGS=--help. See docs/performance.md.
BENCH_PACKAGES += gearman-job-server redis-server beanstalkd task-spooler parallel python3

BENCH_DRIVERS := $(BUILD)/bench/load $(BUILD)/bench/spawn
BENCH_TIMING := $(BUILD)/obj/tests/bench/timing.o
BENCH_PYTHON = JOBPOOL_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e /usr/bin/python3 -B

$(BUILD)/bench/load: $(call objects,tests/bench/load) $(BENCH_TIMING) $(proto_LINK)
$(BUILD)/bench/spawn: $(BUILD)/obj/tests/bench/spawn.o $(BENCH_TIMING) $(base_LINK)
$(BENCH_DRIVERS):
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

.PHONY: bench bench-features
bench: all $(BENCH_DRIVERS) $(BUILD)/bench/executor_bench
	@$(BENCH_PYTHON) tests/bench/compare.py $(BENCH_FLAGS)

bench-features: all $(BENCH_DRIVERS)
	@$(BENCH_PYTHON) tests/bench/features.py $(BENCH_FLAGS)
