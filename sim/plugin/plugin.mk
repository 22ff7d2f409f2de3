GENERATED += $(BUILD)/gen/python_adapter.inc

$(BUILD)/gen/python_adapter.inc: sim/plugin/python_adapter.py
	@echo "  GEN   $@"
	@mkdir -p $(@D)
	@$(AS_C_STRING) $< >$@
