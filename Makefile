PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/.built
	$(BIN)/fedcarbon run $(ARGS)

test: .venv/.built
	$(BIN)/pytest -q -n 2

lint: .venv/.built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.built: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
