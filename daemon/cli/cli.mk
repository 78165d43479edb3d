BUILD_PACKAGES += libsmartcols-dev libncurses-dev uthash-dev

$(BUILD)/lib/libcli.a: $(filter-out %/main.o,$(call objects,daemon/cli))

# Archives, then libraries: use $(filter %.a,$(cli_LINK)) as prerequisites.
cli_LINK := $(BUILD)/lib/libcli.a $(config_LINK) -ljansson -lunistring -lresolv

# Each shared library adds to the start-up of every `jobpool submit`, so libc is the only one.
# libsmartcols and libncursesw are loaded when needed (lazy.h); a package must depend on them.
all: $(BUILD)/jobpool
$(BUILD)/jobpool: $(BUILD)/obj/daemon/cli/main.o $(filter %.a,$(cli_LINK))
	$(LINK) -o $@ $^ -Wl,-Bstatic $(filter -l%,$(cli_LINK)) -Wl,-Bdynamic

TEST_PACKAGES += zsh
e2e-programs: $(BUILD)/tests/e2e/cli/client_user
$(BUILD)/tests/e2e/cli/client_user: $(call objects,tests/e2e/cli) $(BUILD)/obj/proto/jobpool_client.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -ljansson -lresolv
