PYTHON ?= python3
BIN := .venv/bin

# A .venv whose making was cut short, or whose Python has gone, has no pip that runs.
VENV_IF_BROKEN := $(shell $(BIN)/python -m pip --version >/dev/null 2>&1 || echo venv)

.PHONY: demo test lint wheel bench clean venv

demo: .venv/.runtime
	$(BIN)/python examples/demo.py

# Two processes fill two cores, so threads of BLAS would only spin. Many tests start Python,
# which would compile our source each time if it could not keep the bytecode.
test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: .venv/.dev
	rm -rf build dist
	$(BIN)/python -m build --wheel

bench: .venv/.bench
	$(BIN)/python -m benchmarks.speed $(TABLES)

clean:
	rm -rf .venv build dist *.egg-info

venv:
	rm -f $(BIN)/python* .venv/.runtime .venv/.dev .venv/.bench
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml $(VENV_IF_BROKEN)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml $(VENV_IF_BROKEN)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.runtime

.venv/.bench: pyproject.toml $(VENV_IF_BROKEN)
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	touch $@ .venv/.dev .venv/.runtime
