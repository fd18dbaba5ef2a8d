PYTHON ?= python3
# A comma-separated list of postgres, s3, stripe and twilio. Empty for the base install.
EXTRAS ?= all
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run install dev test lint docs bench-tools bench migration

run: install
	$(BIN)/zagent serve --demo

install: .venv/installed-$(EXTRAS)

dev: .venv/installed-dev

test: dev
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: dev
	$(BIN)/python -m tools.generate_reference

bench-tools: dev
	$(PIP) -e '.[bench]'

bench: bench-tools
	$(BIN)/python -m benchmarks

migration: dev
	$(BIN)/python tools/new_migration.py "$(NAME)"
	$(BIN)/ruff format src/zagent/store/migrations

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "zagent needs Python 3.15 or later. Try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

$(sort .venv/installed-$(EXTRAS) .venv/installed-dev): .venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.$(if $*,[$*])'
	@$(BIN)/python -m compileall -q src
	@touch $@
