# Every role is a fork, which would otherwise look up each library function for itself.
LIBS += -Wl,-z,now

SEEDS      ?= 400
FIRST_SEED ?= 1
EXPLORE     = $(BUILD)/ckptsim explore --out $(BUILD)/findings
TWO_SAVES  := --set train.steps=4 --set checkpoint.every=2 --set checkpoint.keep=1
FULL_SWEEP  = $(EXPLORE) scenarios/faults/search.yaml -j $(JOBS) --sweep --combinations 16384 $(TWO_SAVES)
# A full save, a delta, and a full save that prunes them both.
ONE_CHAIN  := --set train.steps=3 --set checkpoint.every=1 --set checkpoint.full_every=2

.PHONY: check-explore bench-explore
check-explore: build-packages
	@$(MAKE) $(PARALLEL) all
	$(FULL_SWEEP)
	$(FULL_SWEEP) --set checkpoint.async=true
	$(FULL_SWEEP) --set train.mode=async
	$(FULL_SWEEP) $(ONE_CHAIN)
	$(FULL_SWEEP) $(ONE_CHAIN) --set checkpoint.async=true
	$(FULL_SWEEP) $(ONE_CHAIN) --set train.mode=async
	$(EXPLORE) scenarios/faults/search.yaml -j $(JOBS) --seeds $(SEEDS) --seed $(FIRST_SEED)

# BESIDE names another build of ckptsim to compare with.
bench-explore: all
	python3 tests/bench/explore.py $(BUILD)/ckptsim $(BESIDE)
