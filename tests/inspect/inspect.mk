# Checks of inspect that need the real frameworks, so make test leaves them out.
TORCH_PYTHON ?= python3
TF_PYTHON    ?= python3

.PHONY: inspect-fixtures inspect-agreement inspect-bench
inspect-fixtures:
	$(TF_PYTHON) tests/fixtures/inspect/write_tensorflow.py
	$(TF_PYTHON) tests/fixtures/inspect/write_layouts.py
	$(TORCH_PYTHON) tests/fixtures/inspect/write_pytorch.py

inspect-agreement: $(BUILD)/ckptsim
	$(TF_PYTHON) tests/inspect/agreement.py $< tensorflow
	$(TORCH_PYTHON) tests/inspect/agreement.py $< torch
	$(TORCH_PYTHON) tests/inspect/agreement.py $< safetensors

# The files go under BUILD, since TMPDIR may be in memory.
inspect-bench: $(BUILD)/ckptsim
	python3 tests/inspect/bench.py $< $(BUILD) $(TF_PYTHON) $(TORCH_PYTHON)
