# tests/e2e/test_stress.py at full size. make test runs the same tests, small.
TEST_PROGRAMS += $(BUILD)/tests/stress/spin.so
PACKAGES      += mount util-linux

$(BUILD)/tests/stress/spin.so: tests/stress/spin.c
	@echo "  CC    $<"
	@mkdir -p $(@D)
	@$(CC) -shared -fPIC $(WARNINGS) -o $@ $<

.PHONY: stress
stress: test-packages
	@$(MAKE) $(PARALLEL) test-programs
	@CKPTSIM=$(abspath $(BUILD)/ckptsim) STRESS=1 PYTHONPATH=tests/e2e python3 -m unittest -v test_stress
