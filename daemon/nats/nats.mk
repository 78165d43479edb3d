# jobpool-nats is built only where libnats is installed; nothing else depends on it.
BUILD_PACKAGES += libnats-dev
TEST_PACKAGES += nats-server openssl python3-cryptography

HAVE_NATS := $(shell pkg-config --exists libnats 2>/dev/null && echo yes)
all: $(if $(HAVE_NATS),$(BUILD)/jobpool-nats)

$(BUILD)/jobpool-nats: $(call objects,daemon/nats) $(filter %.a,$(cli_LINK))
	$(LINK) -o $@ $(filter %.o,$^) $(cli_LINK) -lnats

.PHONY: test-nats-cluster bench-nats
test-nats-cluster: all
	JOBPOOL_NATS_JOBS=10000 $(PYTEST) --timeout=0 tests/e2e/nats/test_nats_cluster.py

bench-nats: all
	JOBPOOL_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e:tests/e2e/nats \
		/usr/bin/python3 -B tests/bench/nats_bench.py $(BENCH_FLAGS)
