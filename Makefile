PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint bench

install: .venv/.with-notes

demo: install
	$(BIN)/phenoloom demo --out demo-results

test: .venv/.with-test
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: .venv/.with-test .venv/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.with-notes .venv/.with-privacy .venv/.with-bench
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra that has been installed.
.venv/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
