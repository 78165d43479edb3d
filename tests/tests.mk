# The end-to-end suite and the long runs. PYTEST_FLAGS goes to pytest, as in PYTEST_FLAGS='-k retry'.
TEST_PACKAGES += python3 python3-pytest python3-pytest-timeout python3-pytest-xdist socat
CI_PACKAGES += gcovr

KILLS ?= 1000
SOAK_SECONDS ?= 1200
PYTEST = JOBPOOL_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest -q
# The tests mostly wait, so they take more workers than there are cores.
E2E = $(PYTEST) -n $$((2 * $$(nproc))) --maxprocesses 12 $(PYTEST_FLAGS) tests/e2e

# Libraries that the tests preload or load as plugins. They are never instrumented.
E2E_LIBRARIES := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/e2e/support/*.c))
$(E2E_LIBRARIES): $(BUILD)/%.so: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(if $(WERROR),-Werror) -O2 -g -shared -fPIC -o $@ $<

.PHONY: test test-e2e e2e-programs crash-test soak coverage
e2e-programs: all $(E2E_LIBRARIES)

test: test-unit e2e-programs
	$(E2E)

test-e2e: e2e-programs
	$(E2E)

crash-test: e2e-programs
	JOBPOOL_KILLS=$(KILLS) $(PYTEST) -s --timeout=0 tests/e2e/test_crash.py

soak: e2e-programs
	JOBPOOL_SOAK_SECONDS=$(SOAK_SECONDS) $(PYTEST) -s --timeout=0 tests/e2e/test_soak.py

COVERAGE_BUILD := $(BUILD)/coverage
GCOVR = gcovr --root . --gcov-ignore-parse-errors $(COVERAGE_BUILD)/obj
coverage:
	[ ! -d $(COVERAGE_BUILD) ] || find $(COVERAGE_BUILD) -name '*.gcda' -delete
	$(MAKE) BUILD=$(COVERAGE_BUILD) CFLAGS='-O0 -g --coverage -fprofile-update=atomic' test
	$(GCOVR) --filter 'daemon/|config/|proto/' --exclude 'daemon/(cli|nats)/' --fail-under-line 90
	$(GCOVR) --filter daemon/executor/ --fail-under-line 97
