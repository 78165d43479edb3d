# tests/unit/COMPONENT/test_NAME.c is one Check program. The folder's other sources are its helpers.
UNIT_SOURCES := $(wildcard tests/unit/*/test_*.c)
UNIT_PROGRAMS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
unit_helpers = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(UNIT_SOURCES),$(wildcard $(1)/*.c)))

define unit_rules
$(BUILD)/tests/unit/$(1)/test_%: $(BUILD)/obj/tests/unit/$(1)/test_%.o \
		$(BUILD)/obj/tests/unit/main.o $(call unit_helpers,tests/unit/$(1)) $($(1)_LINK)
	@mkdir -p $$(@D)
	$$(LINK) -o $$@ $$(filter %.o %.a,$$^) $$(LIBRARIES) $$(shell pkg-config --libs check)

.PHONY: test-unit-$(1)
test-unit: test-unit-$(1)
test-unit-$(1): $(filter $(BUILD)/tests/unit/$(1)/%,$(UNIT_PROGRAMS))
	@set -e; for program in $$(filter $(UNIT_PROGRAMS),$$^); do \
		JOBPOOL_BUILD=$(abspath $(BUILD)) $$$$program; done
endef

.PHONY: test-unit
$(foreach c,$(sort $(notdir $(patsubst %/,%,$(dir $(UNIT_SOURCES))))),$(eval $(call unit_rules,$(c))))
