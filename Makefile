PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint rehearse

run: .venv/.built
	$(BIN)/fedcarbon run $(ARGS)

test: .venv/.built
	$(BIN)/pytest -q -n 2

rehearse: .venv/.built
	$(BIN)/python scripts/rehearse_deployment $(ARGS)

lint: .venv/.built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.built: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
