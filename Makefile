PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data

.PHONY: run test bench

run: .venv/.dev
	mkdir -p build
	$(BIN)/ranvier fit examples/penguins.csv --target species -o build/penguins.rnv
	$(BIN)/ranvier predict build/penguins.rnv examples/new_penguins.csv --probabilities

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2

bench: .venv/.bench
	$(BIN)/python -m benchmarks --data $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
