# Plugins are built as a user would build them: without the daemon's sanitizers.
BUILD_PLUGIN = $(CC) $(PROJECT_FLAGS) $(if $(WERROR),-Werror) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
	-shared -fPIC -pthread -o $@ $<

all: $(BUILD)/plugins/demo.so

$(BUILD)/plugins/demo.so: daemon/runner/demo/demo.c proto/jobpool_plugin.h
	@mkdir -p $(@D)
	$(BUILD_PLUGIN)
