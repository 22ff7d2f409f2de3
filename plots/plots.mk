PACKAGES += gnuplot-nox fonts-dejavu-core fio

# Every script becomes a row {name, text} of a table in sim/perf/plot/scripts.c.
PLOT_SCRIPTS := $(sort $(wildcard plots/*.gp plots/*.py))
GENERATED    += $(BUILD)/gen/scripts.inc

$(BUILD)/gen/scripts.inc: $(PLOT_SCRIPTS) plots/.
	@echo "  GEN   $@"
	@mkdir -p $(@D)
	@for script in $(PLOT_SCRIPTS); do \
	    echo "{\"$${script##*/}\","; $(AS_C_STRING) $$script || exit; echo "},"; \
	done >$@

# `make plots` measures into plots/results, which takes twenty minutes, and then redraws
# plots/figures. `make figures` only redraws; `make measure-size` repeats one measurement.
BENCH_DIR ?= $(BUILD)
# Goes before each measuring command, as in BENCH_WRAPPER='nice -n -20'.
BENCH_WRAPPER ?=
# PyTorch is left out unless TORCH_PYTHON has it.
WITH_TORCH = $(shell $(TORCH_PYTHON) -c 'import torch, safetensors' 2>/dev/null && \
                     echo --torch $(TORCH_PYTHON))

SWEEPS       := size shards depth engine rows processes changed chain
MEASUREMENTS := save save-one-ps delta reshard reshard-rows $(SWEEPS)
BENCH_ARGS    = $*
measure-save:         BENCH_ARGS = save --repeats 7 $(WITH_TORCH)
measure-save-one-ps:  BENCH_ARGS = save --repeats 5 --ps 1
measure-size:         BENCH_ARGS = size $(WITH_TORCH)
measure-reshard:      BENCH_ARGS = shards --repeats 5 --values 4 --restore-ps 3
measure-reshard-rows: BENCH_ARGS = depth --repeats 5 --values 16 --ps 4 --restore-ps 3 --rows 8e6
measure-delta:        BENCH_ARGS = delta --rows 8e6 --changed 0.01
measure-rows:         BENCH_ARGS = rows --repeats 5
measure-changed measure-chain: BENCH_ARGS = $* --rows 1e6

.PHONY: plots figures $(MEASUREMENTS:%=measure-%)
$(MEASUREMENTS:%=measure-%): measure-%: $(BUILD)/ckptsim
	$(BENCH_WRAPPER) $(BUILD)/ckptsim bench $(BENCH_ARGS) --fio --dir $(BENCH_DIR) --json \
	    >$(BUILD)/$*.json
	mv $(BUILD)/$*.json plots/results/

# One at a time, even under -j.
plots:
	for each in $(MEASUREMENTS) scenario; do $(MAKE) measure-$$each || exit; done
	$(MAKE) figures

DRAWN := $(BUILD)/figures
figures: $(BUILD)/ckptsim
	rm -rf $(DRAWN)
	$< plot $(patsubst %,plots/results/%.json,save delta $(SWEEPS)) --out $(DRAWN)
	$< interval --step 2s --save 45s --restart 10m --mtbf 180d --nodes 512 --every 5000 --out $(DRAWN)
	$< plot scenarios/scenario.yaml --out $(DRAWN)/crash
	$< plot scenarios/systems/singa/warm-hangs.yaml --out $(DRAWN)/hang
	cp $(DRAWN)/crash/timeline.* $(DRAWN)/crash/loss.* $(DRAWN)/hang/versions.* $(DRAWN)
	cp $(DRAWN)/*.svg $(DRAWN)/*.png $(DRAWN)/*.tsv plots/figures/
