# Needs a Python with numpy and safetensors: make test-safetensors TORCH_PYTHON=...
.PHONY: test-safetensors
test-safetensors: $(BUILD)/ckptsim
	CKPTSIM=$(abspath $<) PYTHONPATH=tests/e2e $(TORCH_PYTHON) -m unittest tests/frameworks/check_safetensors.py

.PHONY: optimizer-fixture
optimizer-fixture:
	$(TORCH_PYTHON) tests/frameworks/write_optimizer_values.py >tests/fixtures/pytorch-optimizers.json

# TORCH_PYTHON also needs lightning, transformers, accelerate and peft, and TF_PYTHON needs Orbax.
FIXTURE_FOLDER ?= $(BUILD)/fixtures
.PHONY: framework-fixtures
framework-fixtures:
	$(TORCH_PYTHON) tests/frameworks/torch_fixtures.py $(FIXTURE_FOLDER) $(TORCH_FIXTURES)
	$(TF_PYTHON) tests/frameworks/tf_fixtures.py $(FIXTURE_FOLDER) $(TF_FIXTURES)
