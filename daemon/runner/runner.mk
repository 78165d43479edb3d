BUILD_PACKAGES += uthash-dev

# Plugins are built as a user would build them: without the daemon's sanitizers.
BUILD_PLUGIN = $(CC) $(PROJECT_FLAGS) $(if $(WERROR),-Werror) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
	-shared -fPIC -pthread -o $@ $<

all: $(BUILD)/plugins/demo.so

$(BUILD)/plugins/demo.so: daemon/runner/demo/demo.c proto/jobpool_plugin.h
	@mkdir -p $(@D)
	$(BUILD_PLUGIN)

TEST_PLUGINS := $(addprefix $(BUILD)/tests/plugins/,unruly.so unruly-2.so unruly-future.so)
$(BUILD)/tests/plugins/unruly-2.so: PLUGIN_FLAGS := -DVERSION='"2"'
$(BUILD)/tests/plugins/unruly-future.so: PLUGIN_FLAGS := -DABI=99

$(TEST_PLUGINS): tests/unit/runner/plugins/unruly.c proto/jobpool_plugin.h
	@mkdir -p $(@D)
	$(BUILD_PLUGIN) $(PLUGIN_FLAGS)

$(BUILD)/tests/plugins/resident.py: daemon/runner/demo/resident.py
	install -D $< $@

test-unit-runner: $(BUILD)/plugins/demo.so $(TEST_PLUGINS) $(BUILD)/tests/plugins/resident.py
