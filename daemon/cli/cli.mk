BUILD_PACKAGES += libsmartcols-dev libncurses-dev

$(BUILD)/lib/libcli.a: $(filter-out %/main.o,$(call objects,daemon/cli))

# Archives, then libraries: use $(filter %.a,$(cli_LINK)) as prerequisites.
cli_LINK := $(BUILD)/lib/libcli.a $(config_LINK) -lsmartcols -ljansson -lunistring -lresolv -lm
