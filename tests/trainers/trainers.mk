# Programs for `ckptsim crashtest` to test. They get no sanitizer: LeakSanitizer needs ptrace itself.
TRAINERS      := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/trainers/*.c))
TEST_PROGRAMS += $(TRAINERS)

$(TRAINERS): $(BUILD)/%: %.c
	@echo "  CC    $<"
	@mkdir -p $(@D)
	@$(CC) -std=gnu11 -D_GNU_SOURCE -O2 -pthread $(WARNINGS) $(if $(WERROR),-Werror) -o $@ $< -lseccomp

.PHONY: test-trainers bench-crashtest bench-resumes bench-planning
FRAMEWORKS = CKPTSIM=$(abspath $(BUILD)/ckptsim) TORCH_PYTHON=$(TORCH_PYTHON) TF_PYTHON=$(TF_PYTHON)

# Each needs a Python with the framework: make test-trainers TORCH_PYTHON=... TF_PYTHON=...
test-trainers: $(BUILD)/ckptsim
	$(FRAMEWORKS) PYTHONPATH=tests/e2e python3 -m unittest -v tests/trainers/check_verdicts.py

bench-crashtest: $(BUILD)/ckptsim
	$(FRAMEWORKS) PYTHONPATH=tests/e2e python3 tests/trainers/bench.py

# BESIDE names another build of ckptsim to compare with.
bench-resumes: $(BUILD)/ckptsim
	$(FRAMEWORKS) PYTHONPATH=tests/e2e python3 tests/trainers/bench.py whole $(BESIDE)

bench-planning: $(BUILD)/ckptsim $(BUILD)/tests/trainers/many_files
	$(FRAMEWORKS) PYTHONPATH=tests/e2e python3 tests/trainers/bench_planning.py $(BESIDE)
