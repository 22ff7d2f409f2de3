# Every preset becomes a row {name, text} of a table in presets.c.
PRESETS   := $(sort $(basename $(wildcard runtime/protocol/presets/*.yaml)))
GENERATED += $(BUILD)/gen/presets.inc

# Prints a text file as a C string.
AS_C_STRING = sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/'

# The folder is a prerequisite so that removing a preset counts as a change.
$(BUILD)/gen/presets.inc: $(PRESETS:=.yaml) runtime/protocol/presets
	@echo "  GEN   $@"
	@mkdir -p $(@D)
	@for preset in $(PRESETS); do \
	    echo "{\"$${preset##*/}\","; $(AS_C_STRING) $$preset.yaml || exit; echo "},"; \
	done >$@
