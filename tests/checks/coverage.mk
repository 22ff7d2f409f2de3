# Line coverage of runtime/ and sim/ under make test. A role ends by _exit or SIGKILL and could never
# write its counts, so the counters live in a mapped file (%c) that every process shares (%m).
MIN_COVERAGE := 90

COVERAGE       = $(abspath $(BUILD)/coverage)
COVERAGE_FLAGS = -O1 -fprofile-instr-generate -fcoverage-mapping -fprofile-update=atomic \
                 -mllvm -runtime-counter-relocation -Wno-unused-command-line-argument
COVERED        = $(COVERAGE)/ckptsim -object $(COVERAGE)/unit-tests \
                 -instr-profile $(COVERAGE)/counts.profdata -ignore-filename-regex '(tests|gen)/'
WITH_COUNTS    = LLVM_PROFILE_FILE='$(COVERAGE)/counts/%m%c.profraw'

.PHONY: coverage coverage-report
coverage: check-packages
	@rm -rf $(COVERAGE)/counts && mkdir -p $(COVERAGE)/counts
	@$(WITH_COUNTS) $(MAKE) --no-print-directory BUILD=$(BUILD)/coverage CC='$(CLANG)' \
	    CFLAGS='$(COVERAGE_FLAGS)' test
	@$(MAKE) --no-print-directory coverage-report

coverage-report:
	@llvm-profdata merge -o $(COVERAGE)/counts.profdata $(COVERAGE)/counts/*.profraw
	@llvm-cov show $(COVERED) -output-dir $(COVERAGE)/lines
	@llvm-cov export -summary-only $(COVERED) | python3 tests/checks/coverage_table.py $(MIN_COVERAGE)
	@echo "Each line's count is under $(BUILD)/coverage/lines."
