# Each .mk file adds the Debian packages it needs to BUILD_, TEST_, CI_ or BENCH_PACKAGES.
BUILD_PACKAGES += gcc libc6-dev pkg-config libuv1-dev libjansson-dev libyaml-dev libsqlite3-dev \
	libunistring-dev libsystemd-dev libmicrohttpd-dev uthash-dev
TEST_PACKAGES += check

DEPS_TARGETS := deps deps-ci deps-bench
.PHONY: $(DEPS_TARGETS)
deps-ci: EXTRA_PACKAGES = $(CI_PACKAGES)
deps-bench: EXTRA_PACKAGES = $(BENCH_PACKAGES)
$(DEPS_TARGETS):
	@systemd/install-packages $(sort $(BUILD_PACKAGES) $(TEST_PACKAGES) $(EXTRA_PACKAGES))

# `make deps test` must install before it builds, and then look again at what is installed. Make
# does both for an included file: it remakes that first, even under -n, and starts afresh.
DEPS_GOALS := $(filter $(DEPS_TARGETS),$(MAKECMDGOALS))
DRY_RUN := $(findstring n,$(filter-out -%,$(firstword $(MAKEFLAGS))))
ifneq ($(and $(DEPS_GOALS),$(filter-out $(DEPS_TARGETS),$(MAKECMDGOALS))),)
ifeq ($(MAKE_RESTARTS)$(DRY_RUN),)
include $(BUILD)/deps.stamp
$(BUILD)/deps.stamp: $(DEPS_GOALS)
	@mkdir -p $(@D)
	@touch $@
endif
endif
