PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
WORKDIR ?= runs/world-gcn_gmvae_iaf

.PHONY: run test lint docs install

# Trains on the built-in data set, or reuses the finished run. FLAGS=--overwrite trains afresh.
run: $(VENV)/.installed
	$(BIN)/python -m experiments.train --flagfile=experiments/configs/world/gcn_gmvae_iaf.flags --workdir=$(WORKDIR) $(FLAGS)
	$(BIN)/python -m experiments.predict --workdir=$(WORKDIR) --head=Lyon --relation=in_country --top=5 --include_known

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist=loadfile $(FLAGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.installed
	$(BIN)/python -m experiments.flag_reference docs/flags.md

install: $(VENV)/.installed-dev

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("kgjax needs Python 3.11 or later: run make with PYTHON=python3.11 or the like.")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.installed: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed
