# ONLY picks tests by a part of their names: make test ONLY='unit/shard e2e/test_cli'.
.PHONY: test test-programs
test-programs: $(BUILD)/ckptsim $(BUILD)/unit-tests $(TEST_PROGRAMS)

test: test-packages
	@$(MAKE) $(PARALLEL) test-programs
	@CKPTSIM=$(abspath $(BUILD)/ckptsim) python3 tests/run.py $(TEST_FLAGS) $(ONLY)
