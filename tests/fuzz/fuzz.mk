# make fuzz runs every libFuzzer target under ASan and UBSan; make fuzz-NAME runs one.
CHECK_PACKAGES += clang libclang-rt-dev

FUZZ_SECONDS ?= 600
FUZZ_CC      ?= clang
FUZZ_BUILD   ?= $(BUILD)/fuzz
FUZZERS      := $(sort $(basename $(notdir $(wildcard tests/fuzz/targets/*.c))))

SAMPLES := tests/fixtures/inspect
seeds.dcp_item          := tests/fuzz/seeds/*.distcp
seeds.dcp_metadata      := $(SAMPLES)/frameworks/dcp-*/*/.metadata $(SAMPLES)/frameworks/dcp-*/*/*.metadata
seeds.elasticdl         := $(SAMPLES)/elasticdl/*/*
seeds.folder            := tests/fuzz/seeds/*.listing
seeds.huggingface       := $(SAMPLES)/*/*/*.index.json $(SAMPLES)/*/*/trainer_state.json
seeds.keras             := $(SAMPLES)/frameworks/keras*/* $(SAMPLES)/hdf5/*
seeds.manifest          := tests/fixtures/checkpoint-format-*/*/manifest.json
seeds.ocdbt             := tests/fuzz/seeds/*.ocdbt-body $(SAMPLES)/frameworks/orbax*/4/*/*.ocdbt
seeds.paddle            := $(SAMPLES)/paddle/*/__*/*
seeds.safetensors       := $(SAMPLES)/safetensors/*/*.safetensors
seeds.scenario          := tests/fuzz/seeds/*.yaml scenarios/*.yaml scenarios/*/*.yaml
seeds.shard             := tests/fixtures/checkpoint-format-*/*/*.safetensors
seeds.singa             := $(SAMPLES)/singa/*/*
seeds.tensorflow_bundle := $(SAMPLES)/tensorflow/*/*.index tests/fuzz/seeds/*.index
seeds.tensorflow_state  := $(SAMPLES)/tensorflow/*/checkpoint tests/fuzz/seeds/*.state
seeds.torch_pickle      := $(SAMPLES)/torch/*.pkl $(SAMPLES)/frameworks/pickle-*/* \
                           $(SAMPLES)/frameworks/torch-values-legacy/*
seeds.json              := $(SAMPLES)/frameworks/json/*
seeds.numpy             := $(SAMPLES)/frameworks/npz*/*.npz $(SAMPLES)/frameworks/npy/*/*.npy
seeds.torch_zip         := $(SAMPLES)/torch/*/*.pt $(SAMPLES)/frameworks/torch-values/*
seeds.zarr              := tests/fuzz/seeds/*.zarr $(SAMPLES)/frameworks/orbax*/4/*/_METADATA

# The smallest HDF5 file of a model is longer than the usual limit on an input.
max_len.keras := 32768

.PHONY: fuzz fuzzers fuzz-programs
fuzz: $(FUZZERS:%=fuzz-%)

fuzzers:
	@$(MAKE) --no-print-directory BUILD=$(FUZZ_BUILD) CC='$(FUZZ_CC)' \
	    SANITIZE=fuzzer-no-link,address,undefined \
	    CPPFLAGS=-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION fuzz-programs

# The corpus, and any input that fails, stay under FUZZ_BUILD.
fuzz-%: fuzzers
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	@for seed in $(wildcard $(seeds.$*)); do \
	    cp $$seed $(FUZZ_BUILD)/corpus/$*/$$(echo $$seed | tr / -) || exit; \
	done
	TMPDIR=/dev/shm $(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) \
	    -max_len=$(or $(max_len.$*),8192) -timeout=60 -malloc_limit_mb=64 -print_final_stats=1 \
	    -artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/corpus/$*

fuzz-programs: $(FUZZERS:%=$(BUILD)/fuzzers/%)

FUZZ_OBJECTS := $(FUZZERS:%=$(BUILD)/tests/fuzz/targets/%.o) $(BUILD)/tests/fuzz/fuzz.o
.SECONDARY: $(FUZZ_OBJECTS)
-include $(FUZZ_OBJECTS:.o=.d)

$(BUILD)/fuzzers/%: $(BUILD)/tests/fuzz/targets/%.o $(BUILD)/tests/fuzz/fuzz.o \
                    $(filter-out $(BUILD)/sim/cli/main.o,$(OBJECTS))
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(BUILD)/fuzzers/scenario: LIBS += -Wl,--wrap=plugin_open,--wrap=fs_read
$(BUILD)/fuzzers/keras: LIBS += -Wl,--wrap=fork
