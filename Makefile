PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test benchmarks

demo: .venv/core-installed
	$(BIN)/congeal demo

test: .venv/extras-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@# Each worker has one core, so its BLAS must not spin on another's.
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

benchmarks: .venv/extras-installed
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/extras-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dask,pdf,review,train,bench,test]'
	touch $@ .venv/core-installed
