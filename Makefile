PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-aarch64 bench bench-gradients lint format clean

demo: .venv/.corepl
	$(BIN)/corepl run examples/applied/nile.mc --data examples/data/nile.csv --runs 4 --seed 1

test: .venv/.corepl-test
	$(BIN)/python -m pytest -n auto -q

test-aarch64: build/aarch64/python
	$< -c 'import platform; assert platform.machine() == "aarch64"'
	$< -m pytest -q tests/aarch64

bench: .venv/.corepl-benchmarks
	$(BIN)/python benchmarks/run.py

bench-gradients: .venv/.corepl-benchmarks
	$(BIN)/python benchmarks/gradients.py

lint: .venv/.corepl-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/.corepl-lint
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

clean:
	rm -rf .venv build dist .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; name one with PYTHON=")'
	$(PYTHON) -m venv .venv

build/aarch64/python: pyproject.toml tests/aarch64/set_up.sh | $(BIN)/pip
	PYTHON=$(BIN)/python tests/aarch64/set_up.sh build/aarch64

.venv/.corepl: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/.corepl-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[test]'
	touch $@

.venv/.corepl-benchmarks: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[benchmarks]'
	touch $@

.venv/.corepl-lint: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[test,lint]'
	touch $@
