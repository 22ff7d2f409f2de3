# The stages of CI that follow make test. make check runs them all.
CHECK_PACKAGES += clang clang-format clang-tidy flake8 libclang-rt-dev llvm mypy shellcheck

CLANG ?= clang
GCC   ?= gcc
RUFF  ?= ruff
MYPY  ?= mypy

FIND_CODE      = $(sort $(shell find $(1) -name '$(2)'))
ALL_C          = $(call FIND_CODE,runtime sim scenarios tests,*.[ch])
SHIPPED_PYTHON = $(call FIND_CODE,sim plots scenarios,*.py)
SHELL_SCRIPTS  = .ci/run $(call FIND_CODE,sim plots scenarios tests,*.sh) sim/package/completion.bash

CHECKS := check-explore check-format check-python check-shell check-gcc check-clang check-tidy check-sanitize
.PHONY: check format every-object $(CHECKS)
check: check-packages
	@for stage in $(CHECKS); do $(MAKE) --no-print-directory $$stage || exit; done

format:
	@clang-format -i $(ALL_C)

check-format:
	@clang-format --dry-run --Werror $(ALL_C)

# Debian 12 has no ruff, and flake8 knows most of the rules in .ruff.toml.
LINT_PYTHON = $(if $(shell command -v $(RUFF)),$(RUFF) check --no-cache, \
                   flake8 --select=E4,E7,E9,F --per-file-ignores='tests/*:E402')

# mypy takes one file at a time, since the files are separate programs.
check-python:
	$(LINT_PYTHON) sim plots scenarios tests
	@for file in $(SHIPPED_PYTHON); do \
	    echo "  MYPY  $$file"; \
	    $(MYPY) --strict --ignore-missing-imports --no-error-summary \
	        --cache-dir=$(BUILD)/mypy $$file || exit; \
	done

check-shell:
	shellcheck $(SHELL_SCRIPTS)

# The fuzzers, the examples and the optional checks too, so that they cannot rot unseen.
every-object: test-programs $(patsubst %.c,$(BUILD)/%.o,$(filter %.c,$(ALL_C)))

check-gcc:
	@$(MAKE) $(PARALLEL) BUILD=$(BUILD)/gcc CC='$(GCC)' WERROR=1 every-object

check-clang:
	@$(MAKE) $(PARALLEL) BUILD=$(BUILD)/clang CC='$(CLANG)' WERROR=1 every-object

# make check-tidy TIDY_FILES='a.c b.c' looks at those alone. Clones may share a TIDY_CACHE.
TIDY_FILES ?= $(filter %.c,$(ALL_C))
TIDY_CACHE ?= $(BUILD)/tidy

check-tidy:
	@$(MAKE) $(PARALLEL) --keep-going --output-sync $(TIDY_FILES:%=%.tidy)

%.c.tidy: FORCE | $(GENERATED)
	@CC='$(CC)' tests/checks/tidy.sh $(TIDY_CACHE) $*.c $(ALL_CFLAGS)

# Reports go to files, since a test may expect the very role or command that a sanitizer stops to
# fail. Clang's runtime sends those of UBSan there too; gcc's does not.
SANITIZER_LOGS = $(abspath $(BUILD)/sanitize/reports)
check-sanitize:
	@rm -rf $(SANITIZER_LOGS) && mkdir -p $(SANITIZER_LOGS)
	@ASAN_OPTIONS=log_path=$(SANITIZER_LOGS)/report:exitcode=99 \
	UBSAN_OPTIONS=log_path=$(SANITIZER_LOGS)/report:exitcode=99:print_stacktrace=1 \
	$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitize CC='$(CLANG)' CFLAGS='-O1 -g' WERROR=1 \
	    SANITIZE=address,undefined test; status=$$?; \
	if grep -rlE 'ERROR: |runtime error' $(SANITIZER_LOGS) | xargs -r cat | grep .; then exit 1; fi; \
	exit $$status

# Do the checks check? make mutants MUTANTS='pipeline.c sequence' plants only the bugs that mention these.
.PHONY: mutants
mutants: test-packages
	@python3 tests/checks/mutants.py $(BUILD)/mutants $(MUTANTS)

# As root: make demo, test and deb, or all of CI, on a Debian made by debootstrap.
FRESH ?= $(BUILD)/fresh
.PHONY: test-fresh test-fresh-ci
test-fresh test-fresh-ci:
	@$(REQUIRE_PACKAGES) debootstrap git
	@tests/checks/fresh.sh $(FRESH) $(if $(filter %-ci,$@),ci)

.PHONY: check-determinism
check-determinism: $(BUILD)/ckptsim
	REPLAYS=1000 $(MAKE) --no-print-directory test ONLY=test_a_seed_replays_exactly
