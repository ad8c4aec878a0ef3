PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet
LOWEST = $(VENV)/lowest

.PHONY: demo test test-lowest lint bench

demo: $(VENV)/.base
	$(BIN)/maxent-cvx solve scenarios/backbone_traffic.yaml

test: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto

# The same tests, with each dependency at the lowest version that pyproject.toml allows.
test-lowest: $(LOWEST)/.test
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest -n auto

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.base: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --editable .
	touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(INSTALL) --python $(BIN)/python --editable '.[$*]'
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(INSTALL) --python $(BIN)/python --editable '.[lint]'
	touch $@

$(LOWEST)/.test: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(INSTALL) --python $(LOWEST)/bin/python --resolution lowest-direct --editable '.[test]'
	touch $@
