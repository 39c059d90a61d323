# Formatting and static checks. `make lint FILES='a.c b.py'` checks only those files.
CODE_FOLDERS := .ci agent coordinator deploy examples kernels mk python schema tests
FILES ?= $(shell find $(wildcard $(CODE_FOLDERS)) -type f -not -name '*.pyc')

C_FILES := $(filter %.c %.h %.cu %.cuh,$(FILES))
PYTHON_FILES := $(filter %.py,$(FILES))
PYTHON_SOURCES := $(filter-out tests/%,$(PYTHON_FILES))
SHELL_FILES = $(shell awk 'FNR == 1 && /^\#!.*sh$$/ { print FILENAME } { nextfile }' $(FILES))

# The analyser's default budget of 225,000 steps a function takes several times as long.
TIDY_FLAGS = $(filter-out $(CFLAGS),$(ALL_CFLAGS)) -Ikernels/include -Wno-everything \
	-Xclang -analyzer-config -Xclang max-nodes=20000

# Releases of these tools disagree on details, so the one that CI uses is preferred.
CLANG_FORMAT ?= $(or $(shell command -v clang-format-14),clang-format)
CLANG_TIDY ?= $(or $(shell command -v clang-tidy-14),clang-tidy)

.PHONY: lint lint-quick lint-format lint-tidy lint-shell lint-python lint-sql format
lint: lint-quick lint-tidy
lint-quick: lint-format lint-shell lint-python lint-sql

lint-format:
	$(if $(C_FILES),@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES))

lint-shell:
	$(if $(SHELL_FILES),shellcheck --external-sources $(SHELL_FILES))

lint-python:
	$(if $(PYTHON_FILES),@ruff check --quiet $(PYTHON_FILES))
	$(if $(PYTHON_FILES),@ruff format --quiet --check $(PYTHON_FILES))
	$(if $(PYTHON_SOURCES),mypy $(PYTHON_SOURCES))

# The oldest SQLite that we support, 3.37, has json_extract, strftime and printf in their place.
lint-sql:
	@! grep -nE -e "->>|unixepoch\(|[ (]format\('" /dev/null $(filter %.c %.h %.py %.sql,$(FILES)) \
		|| { echo 'this SQL needs a newer SQLite than 3.37' >&2; false; }

lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(FILES)))

$(BUILD)/tidy/%.ok: %.c .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) -Ikernels/include -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

format:
	$(if $(C_FILES),@$(CLANG_FORMAT) -i $(C_FILES))
	$(if $(PYTHON_FILES),@ruff check --quiet --select I --fix $(PYTHON_FILES))
	$(if $(PYTHON_FILES),@ruff format --quiet $(PYTHON_FILES))
