.PHONY: test test-programs
test-programs: $(BUILD)/ckptsim $(BUILD)/unit-tests $(TEST_PROGRAMS)

test: test-programs
	$(BUILD)/unit-tests
	CKPTSIM=$(abspath $(BUILD)/ckptsim) python3 -m unittest discover -s tests/e2e
