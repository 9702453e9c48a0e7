PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

LOWEST := .venv/lowest

.PHONY: run test test-csharp test-lowest lint

run: .venv/.installed
	$(BIN)/propensa serve --example

test: .venv/.installed-dev
	$(BIN)/python -m pytest

test-csharp: .venv/.installed-dev
	$(BIN)/python -m pytest tests/presentation/check_csharp.py

# The lowest versions that pyproject.toml allows. Use Python 3.11: later ones have no wheels for some of them.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: --editable .
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) httpx hypothesis openpyxl playwright pytest
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/python -m pytest tests/table tests/golden \
		tests/presentation/test_report.py tests/presentation/test_prefix.py tests/presentation/test_command_line.py \
		tests/service/test_main_job.py tests/service/test_refusals.py tests/service/test_heavy_requests.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Propensa into .venv"
	@$(INSTALL) .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Propensa and its test tools into .venv"
	@$(INSTALL) ".[dev]"
	@touch $@ .venv/.installed
