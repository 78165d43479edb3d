# Each check takes its files from a variable, as in `make lint-tidy C_FILES=config/units.c`.
CI_PACKAGES += clang-format clang-tidy black flake8 mypy shellcheck

SOURCE_FOLDERS := config daemon proto systemd tests docs .ci
C_FILES = $(sort $(shell find $(SOURCE_FOLDERS) -name '*.[ch]'))
PYTHON_FILES = $(sort $(shell find $(SOURCE_FOLDERS) -name '*.py'))
SHELL_FILES = $(sort $(shell grep -rlE '^#!.*\b(ba)?sh$$' --exclude='*.md' --exclude='*.py' \
	$(SOURCE_FOLDERS); find $(SOURCE_FOLDERS) -name '*.bash'))
BLACK := /usr/bin/python3 -m black --quiet --line-length 100

LINTS := $(addprefix lint-,format includes python shell tidy)
.PHONY: lint format $(LINTS)
lint: $(LINTS)

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)
	@$(BLACK) --check --diff $(PYTHON_FILES)

lint-includes:
	@awk -f tests/lint/includes.awk $(filter-out tests/% docs/%,$(C_FILES))

lint-python:
	@/usr/bin/python3 -m flake8 $(PYTHON_FILES)
	@/usr/bin/python3 -m mypy --strict --cache-dir $(BUILD)/mypy $(PYTHON_FILES)

lint-shell:
	@shellcheck --external-sources $(SHELL_FILES)

# -idirafter serves the programs that include the public headers as installed.
lint-tidy:
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P "$$(nproc)" -I{} \
		clang-tidy --quiet {} -- $(PROJECT_FLAGS) -idirafter proto -fno-caret-diagnostics

format:
	@clang-format -i $(C_FILES)
	@$(BLACK) $(PYTHON_FILES)
