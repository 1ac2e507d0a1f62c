PYTHON ?= python3
TORCH ?= torch==2.13.0
# Published models with TensorFlow's outputs; optional, and not part of the project.
CONFORMANCE ?= ../shared/conformance
BIN := .venv/bin
TF_BIN := .venv-tensorflow/bin
UV := .venv-uv/bin/uv
PYTHONS := 3.11 3.12 3.13 3.14
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
# The extras whose floors are tested. On Linux, `gpu` downloads 3 GB.
EXTRAS ?= cluster fast gpu tables

.PHONY: demo test engines lint wheels floors interop record bench docs protos

demo: .venv/installed  ## Build, export, import and run a graph, then draw it on port 6006.
	$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(BIN)/pytest -n auto -q

engines: .venv/installed-engines  ## Install PyTorch, Dask, Numba and the rest that some tests need.

lint: .venv/installed-engines
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy examples benchmarks docs/generate.py
	$(BIN)/mypy proto/generate.py
	$(BIN)/lint-imports

# pip takes the newest release even if it has to compile it, so choose first and ask for wheels after.
wheels: export MACOSX_DEPLOYMENT_TARGET = 14.0
wheels: $(UV)  ## Check that every dependency, with all extras, installs without a compiler.
	@set -e; for python in $(PYTHONS); do for platform in $(PLATFORMS); do \
		echo "Python $$python on $$platform"; \
		compile="$(UV) pip compile --quiet --python-version $$python --python-platform $$platform"; \
		chosen=$$($$compile --all-extras pyproject.toml); \
		echo "$$chosen" | $$compile --only-binary :all: - >/dev/null; \
	done; done

# TensorBoard before 2.21 starts only beside a setuptools that still has pkg_resources.
floors: $(UV)  ## Run the TESTS, or all, with the oldest releases that we allow, on Python 3.11.
	$(UV) venv --quiet --clear --python 3.11 .venv-floors
	$(UV) pip install --quiet --python .venv-floors --resolution lowest-direct \
		--requirements pyproject.toml $(addprefix --extra ,$(EXTRAS))
	$(UV) pip install --quiet --python .venv-floors hypothesis pytest 'setuptools<81' --editable .
	.venv-floors/bin/python -m pytest -q -p tests.old_click $(TESTS)

interop: .venv/installed-dev .venv-tensorflow/installed  ## Have real TensorFlow use what we write.
	TENSORFLOW_PYTHON=$(abspath $(TF_BIN))/python $(BIN)/pytest -q tests/interop
	if [ -d $(CONFORMANCE) ]; then $(BIN)/python tests/interop/check_models.py \
		$(CONFORMANCE)/models --tensorflow $(TF_BIN)/python; fi

record: .venv-tensorflow/installed  ## Record TensorFlow's answers to the op cases in FAMILIES, or all.
	$(TF_BIN)/python -m tests.ops.record $(FAMILIES)

bench: .venv/installed .venv-tensorflow/installed .venv-openvino/installed  ## Time the JOBS, or all.
	$(BIN)/python benchmarks/compare.py $(TF_BIN)/python $(JOBS) --openvino .venv-openvino/bin/python

docs: .venv/installed  ## Write the pages that list op types and names.
	$(BIN)/python docs/generate.py

protos: .venv/installed-dev  ## Generate the message classes from proto/schemas.
	$(BIN)/python proto/generate.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/installed-engines: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[cluster,fast,gpu,integration,tables]' $(TORCH)
	touch $@

.venv-tensorflow/installed: pyproject.toml
	$(PYTHON) -m venv .venv-tensorflow
	$(TF_BIN)/pip install --quiet tensorflow-cpu tensorboardX crc32c --editable .
	touch $@

# Without its dependencies, which leaves out the package that sends telemetry.
.venv-openvino/installed:
	$(PYTHON) -m venv .venv-openvino
	.venv-openvino/bin/pip install --quiet --no-deps openvino numpy packaging
	touch $@

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet uv
