PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test lint format bench

run: $(READY)
	$(BIN)/pursuant demo

test: $(READY)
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
	$(BIN)/python -m benchmarks $(ONLY)

$(READY): pyproject.toml requirements-dev.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt -e ".[all]"
	touch $@
