# Each target makes its own virtual environment and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile
# Installs into the target's own environment. Set WITH_UV to the path of uv, which takes half as long as pip.
INSTALL = $(if $(WITH_UV),$(WITH_UV) pip install --python $(@D)/bin/python,$(@D)/bin/python -m pip install --disable-pip-version-check --no-compile) --quiet
# Nothing is compiled on installing. Unless Python may keep its bytecode, every process starts four times slower.
unexport PYTHONDONTWRITEBYTECODE

# A stack is a set of older library versions, pinned in .ci/stacks/, with a virtual environment of its own.
STACKS := $(basename $(notdir $(wildcard .ci/stacks/*.txt)))
STACK_VENVS ?= build/stacks
# Other test files import packages that a stack lacks.
STACK_FILES = $(shell grep -rlE --include='test_*.py' 'mark\.(quick|every_stack)|^@given' tests | sort)
# Hypothesis marks every property test.
STACK_MARKS := quick or every_stack or hypothesis
SPARK_FILES := $(addprefix tests/engines/test_spark,.py _ensembles.py _paths.py) tests/sources/test_nested.py tests/spark
WORKERS ?= 2
STACK_PYTEST = $(STACK_VENVS)/$*/bin/python -m pytest -n $(WORKERS) --dist loadfile

.PRECIOUS: $(STACK_VENVS)/%/.installed
.PHONY: demo docs install install-oldest test test-slow test-quick test-bounds test-plain-numba test-oldest test-versions first-fits lint bench quick clean

demo: $(VENV)/.examples
	$(BIN)/python examples/flights.py build/flights

docs: $(VENV)/.docs
	$(BIN)/python -m mkdocs build --strict

install: $(VENV)/.dev

install-oldest: $(STACK_VENVS)/oldest/.installed

test: $(VENV)/.dev
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(VENV)/.dev
	$(PYTEST) -m slow $(ARGS)

test-quick: $(VENV)/.dev
	$(PYTEST) -m quick $(ARGS)

test-bounds: $(VENV)/.dev
	NUMBA_BOUNDSCHECK=1 $(PYTEST) -m "quick or hypothesis" $(ARGS)

test-plain-numba: $(VENV)/.dev
	DISTTREE_PLAIN_NUMBA=1 $(PYTEST) -m quick $(ARGS)

# These slow files wait for `make test-versions`.
test-oldest: LEFT_OUT := %/test_spark_ensembles.py %/test_nested.py %/test_object_storage.py tests/spark/%
test-oldest: test-on-oldest

# The newest versions are those of `make test`. Spark 3.5's Connect server is not part of pyspark.
test-versions: $(addprefix test-on-,$(STACKS)) $(addprefix test-connect-on-,$(filter spark-%,$(STACKS))) test-plain-numba
	$(PYTEST) --spark-connect $(SPARK_FILES) $(ARGS)

test-on-%: $(STACK_VENVS)/%/.installed
	$(STACK_PYTEST) $(if $(filter numba-%,$*),tests/end_to_end/test_golden.py,-m "$(STACK_MARKS)" $(filter-out $(LEFT_OUT),$(STACK_FILES))) $(ARGS)

test-connect-on-%: $(STACK_VENVS)/%/.installed
	$(STACK_PYTEST) --spark-connect -m every_stack $(SPARK_FILES) $(ARGS)

first-fits: $(VENV)/.dev
	$(BIN)/python -m tests.helpers.first_fits disttree/_native/first_fits.json

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

quick: $(VENV)/.examples
	$(BIN)/python -m benchmarks.quick $(ARGS)

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(STACK_VENVS)/%/.installed: .ci/stacks/%.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(INSTALL) --constraint $< \
		--editable ".$(if $(filter numba-%,$*),,[onnx,s3,spark])" \
		duckdb hypothesis numpydoc onnxruntime polars psutil 'psycopg[binary]' pytest pytest-xdist
	@touch $@

# A stamp file for each extra.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	@touch $@
