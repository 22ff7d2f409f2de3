PACKAGES += gnuplot-nox fonts-dejavu-core fio

# Every script becomes a row {name, text} of a table in sim/plot/scripts.c.
PLOT_SCRIPTS := $(sort $(wildcard plots/*.gp plots/*.py))
GENERATED    += $(BUILD)/gen/scripts.inc

$(BUILD)/gen/scripts.inc: $(PLOT_SCRIPTS) plots/.
	@echo "  GEN   $@"
	@mkdir -p $(@D)
	@for script in $(PLOT_SCRIPTS); do \
	    echo "{\"$${script##*/}\","; $(AS_C_STRING) $$script || exit; echo "},"; \
	done >$@
