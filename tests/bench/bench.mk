# Programs for measuring, and for the tests of bench. They use nothing of ckptsim's.
BENCH_TOOLS   := $(BUILD)/tests/bench/baton $(BUILD)/tests/bench/refusing
TEST_PROGRAMS += $(BUILD)/tests/bench/refusing

$(BUILD)/tests/bench/refusing: TOOL_LIBS := -lseccomp
$(BENCH_TOOLS): $(BUILD)/%: %.c
	@echo "  CC    $<"
	@mkdir -p $(@D)
	@$(CC) -std=gnu11 -D_GNU_SOURCE -O2 $(WARNINGS) $(if $(WERROR),-Werror) -o $@ $< $(TOOL_LIBS)

.PHONY: measure-scenario
measure-scenario: $(BUILD)/ckptsim $(BUILD)/tests/bench/baton
	$(BENCH_WRAPPER) python3 tests/bench/scenario.py $^ scenarios/faults/crash.yaml \
	    >$(BUILD)/scenario.tsv
	mv $(BUILD)/scenario.tsv plots/results/
	@cat plots/results/scenario.tsv

# BESIDE is the path of another build to measure in the same run.
.PHONY: bench-kept-saves
bench-kept-saves: $(BUILD)/ckptsim
	python3 tests/bench/kept_saves.py $< $(BESIDE)
