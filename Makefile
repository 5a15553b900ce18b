PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test manual installs lint rehearse

run: .venv/.runnable
	$(BIN)/fedcarbon run $(ARGS)

test: .venv/.built
	$(BIN)/pytest -q -n 2

manual: .venv/.built
	$(BIN)/python scripts/check_manual.py $(ARGS)

installs: .venv/.built
	$(BIN)/python scripts/check_install.py

rehearse: .venv/.built
	$(BIN)/python scripts/rehearse_deployment $(ARGS)

lint: .venv/.built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A run needs none of the extras and tools that the tests do.
.venv/.runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.built: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch .venv/.runnable $@
