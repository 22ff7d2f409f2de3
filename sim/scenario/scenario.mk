# Every preset becomes a row {name, text} of a table in presets.c, and every example one in init.c.
PRESETS   := $(sort $(wildcard runtime/protocol/presets/*.yaml))
EXAMPLES  := scenarios/scenario.yaml sim/cli/suite.yaml $(BUILD)/gen/version-reset.yaml
GENERATED += $(BUILD)/gen/presets.inc $(BUILD)/gen/examples.inc

# Prints a text file as a C string.
AS_C_STRING = sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/'

# The suite that init writes has a placeholder in place of the built-in decision.
$(BUILD)/gen/version-reset.yaml: scenarios/plugins/version-reset.yaml
	@mkdir -p $(@D)
	@sed 's/^  rebase: standard /  rebase: standard? /' $< >$@

# The folder is a prerequisite so that removing a preset counts as a change.
$(BUILD)/gen/presets.inc: $(PRESETS) runtime/protocol/presets
$(BUILD)/gen/examples.inc: $(EXAMPLES)
$(BUILD)/gen/presets.inc $(BUILD)/gen/examples.inc:
	@echo "  GEN   $@"
	@mkdir -p $(@D)
	@for file in $(filter %.yaml,$^); do \
	    echo "{\"$$(basename $$file .yaml)\","; $(AS_C_STRING) $$file || exit; echo "},"; \
	done >$@

# Rewrites the end of the reference from the key tables. A test fails until this is done.
.PHONY: reference
reference: $(BUILD)/ckptsim
	sed '/^<!-- make reference/{G;q}' docs/keys.md >$(BUILD)/keys.md
	$< schema --markdown >>$(BUILD)/keys.md
	cp $(BUILD)/keys.md docs/keys.md

# For checking the shipped scenarios against the JSON Schema.
PACKAGES += python3-jsonschema python3-yaml
