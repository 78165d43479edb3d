# BUILD names the output folder. SANITIZE=address,undefined or SANITIZE=thread instruments it.
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DJOBPOOL_VERSION='"$(VERSION)"' -I. -Wall -Wextra
CODE_FLAGS := -pthread $(if $(WERROR),-Werror) \
	$(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) $(PROJECT_FLAGS) $(CODE_FLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CODE_FLAGS) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed

# $(call objects,FOLDERS): the object files of the sources in those folders.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))

# Each component is an archive; X_LINK is what a program that uses component X links.
base_LINK := $(BUILD)/lib/libbase.a
executor_LINK := $(BUILD)/lib/libexecutor.a $(base_LINK)
proto_LINK := $(BUILD)/lib/libproto.a $(base_LINK)
config_LINK := $(BUILD)/lib/libconfig.a $(proto_LINK)
runner_LINK := $(BUILD)/lib/librunner.a $(config_LINK)
store_LINK := $(BUILD)/lib/libstore.a $(base_LINK)
jobs_LINK := $(addprefix $(BUILD)/lib/lib,jobs.a store.a executor.a) $(runner_LINK)
server_LINK := $(BUILD)/lib/libserver.a $(jobs_LINK)
LIBRARIES := -luv -lsqlite3 -lyaml -ljansson -lunistring -lsystemd -lresolv -lm

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/jobpoold

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(foreach c,base executor runner store jobs server,\
	$(eval $(BUILD)/lib/lib$(c).a: $(call objects,daemon/$(c))))
$(foreach c,config proto,$(eval $(BUILD)/lib/lib$(c).a: $(call objects,$(c))))

$(BUILD)/lib/%.a:
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/jobpoold: $(call objects,daemon) $(server_LINK)
	$(LINK) -o $@ $^ $(LIBRARIES)

clean:
	rm -rf $(BUILD)

# The other programs, the tests and the packaging keep their rules beside their sources.
include $(sort $(wildcard daemon/*/*.mk systemd/*.mk tests/*.mk tests/*/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
