PYTHON ?= python3
BIN := .venv/bin
KERNEL_TESTS := $(addprefix tests/,cohorts cooccurrence data embeddings federation notes phenotypes)

.PHONY: install demo test test-bounds lint bench

install: .venv/.with-notes

demo: install
	$(BIN)/phenoloom demo --out demo-results

test: .venv/.with-test
	$(BIN)/python -m pytest $(PYTEST_ARGS)

# Numba ignores the bounds check for a kernel that it has cached, so the cache must be empty.
test-bounds: .venv/.with-test
	rm -rf build/numba
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/numba $(BIN)/python -m pytest $(KERNEL_TESTS) \
		--ignore tests/cooccurrence/test_spark.py

lint: .venv/.with-test .venv/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.with-notes .venv/.with-privacy .venv/.with-bench build/notes-peers/.ready
	$(BIN)/python -m benchmarks --notes-peers build/notes-peers/bin/python $(BENCH_ARGS)

# medspaCy needs NumPy 1, so it cannot share an environment with phenoloom.
build/notes-peers/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet medspacy negspacy "numpy<2"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra that has been installed.
.venv/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
