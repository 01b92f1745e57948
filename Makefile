PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint benchmarks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("subground needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test]'
	$(BIN)/python -c 'import umap'  # compiles once, which the first study would otherwise wait for
	@touch $@

demo: install
	$(BIN)/subground demo

test: install
	$(BIN)/pytest

# mypy cannot follow the folders' mapping into one package, so it reads the unpacked wheel.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/python -m build --quiet --wheel --outdir build/wheel
	$(BIN)/python -m zipfile --extract build/wheel/*.whl build/unpacked
	cd build/unpacked && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p subground

benchmarks: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks
