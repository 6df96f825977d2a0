PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test lint format bench

run: $(READY)
	$(BIN)/pursuant demo

# Compiled first: under PYTHONDONTWRITEBYTECODE, each process that a test starts would do it again.
test: $(READY)
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: $(READY)
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ONLY)

$(READY): pyproject.toml requirements-dev.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt -e ".[all]"
	touch $@
