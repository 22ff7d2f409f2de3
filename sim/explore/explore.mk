# Every role is a fork, which would otherwise look up each library function for itself.
LIBS += -Wl,-z,now

# CI's search. SEEDS, and options such as EXPLORE='--seed 1000 --shard 1/4', can be changed.
SEEDS   ?= 400
EXPLORE ?=
.PHONY: check-explore bench-explore
check-explore: build-packages
	@$(MAKE) $(PARALLEL) all
	$(BUILD)/ckptsim explore scenarios/faults/crash.yaml --sweep -j $(JOBS) --out $(BUILD)/findings
	$(BUILD)/ckptsim explore scenarios/faults/search.yaml --seeds $(SEEDS) -j $(JOBS) \
	    --out $(BUILD)/findings $(EXPLORE)

bench-explore: all
	$(BUILD)/ckptsim explore scenarios/faults/crash.yaml --sweep -j 2 --speed --out $(BUILD)/findings
	$(BUILD)/ckptsim explore scenarios/faults/crash.yaml --seeds 2000 -j 2 --speed --out $(BUILD)/findings
