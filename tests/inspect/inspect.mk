# Checks of inspect that need the real frameworks, so make test leaves them out.
TORCH_PYTHON ?= python3
TF_PYTHON    ?= python3
DEEPSPEED_PYTHON ?= $(TORCH_PYTHON)

# The folders of tests/frameworks that are kept for the tests without a framework.
KEPT_TORCH := torch-training torch-values torch-values-legacy pickle-2 pickle-5 json npy npz npz-compressed \
              dcp-zstd dcp-sharded dcp-rank-metadata lightning-link accelerate trainer-peft
KEPT_TF    := orbax orbax-uncommitted orbax-zarr3 orbax-plain orbax-plain-zarr3 orbax-deep \
              keras keras-sharded keras-backup

.PHONY: inspect-fixtures inspect-agreement inspect-every-bit inspect-bench inspect-scaling
inspect-fixtures:
	$(TF_PYTHON) tests/fixtures/inspect/write_tensorflow.py
	$(TF_PYTHON) tests/fixtures/inspect/write_layouts.py
	$(TF_PYTHON) tests/fixtures/inspect/write_hdf5.py
	$(TORCH_PYTHON) tests/fixtures/inspect/write_pytorch.py
	$(DEEPSPEED_PYTHON) tests/fixtures/inspect/write_deepspeed.py
	$(TORCH_PYTHON) tests/frameworks/torch_fixtures.py tests/fixtures/inspect/frameworks $(KEPT_TORCH)
	$(TF_PYTHON) tests/frameworks/tf_fixtures.py tests/fixtures/inspect/frameworks $(KEPT_TF)
	$(RM) tests/fixtures/inspect/frameworks/trainer-peft/*/README.md # The model card is PEFT's own text.

# TORCH_FIXTURES and TF_FIXTURES select folders by name: make inspect-agreement TF_FIXTURES='orbax*'
inspect-agreement: $(BUILD)/ckptsim
	set -f; status=0; \
	$(TORCH_PYTHON) tests/inspect/agreement.py $< torch $(TORCH_FIXTURES) || status=1; \
	$(TF_PYTHON) tests/inspect/agreement.py $< tf $(TF_FIXTURES) || status=1; \
	exit $$status

inspect-every-bit: $(BUILD)/ckptsim
	$(TF_PYTHON) tests/inspect/every_bit.py $< tensorflow
	$(TORCH_PYTHON) tests/inspect/every_bit.py $< torch
	$(TORCH_PYTHON) tests/inspect/every_bit.py $< safetensors

inspect-scaling: $(BUILD)/ckptsim
	python3 tests/inspect/scaling.py $< $(OTHER_CKPTSIM)

# The files go under BUILD, since TMPDIR may be in memory. BENCH_FORMATS selects some.
inspect-bench: $(BUILD)/ckptsim
	python3 tests/inspect/bench.py $< $(BUILD) $(TF_PYTHON) $(TORCH_PYTHON) $(BENCH_FORMATS)
