BUILD_PACKAGES += libseccomp-dev libpcre2-dev
LIBS += -lseccomp -lpcre2-8

PRELOAD_PYTHON := $(wildcard sim/target/real/preload/*.py)
GENERATED      += $(BUILD)/gen/preload_python.inc

# Pairs of a file's name and its text.
$(BUILD)/gen/preload_python.inc: $(PRELOAD_PYTHON)
	@echo "  GEN   $@"
	@mkdir -p $(@D)
	@for file in $^; do echo "{\"$${file##*/}\","; $(AS_C_STRING) <$$file; echo "},"; done >$@
