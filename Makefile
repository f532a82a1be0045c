PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# CONSTRAINTS= installs the newest versions that setup.cfg allows.
CONSTRAINTS ?= constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check $(CONSTRAINTS:%=-c %)
WORKDIR ?= runs/world-gcn_gmvae_iaf

.PHONY: run test lint package docs install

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

# Builds and installs the wheel apart from the source, and reads the flagfiles and data that it ships.
package: $(VENV)/.installed
	rm -rf build
	$(INSTALL) --no-deps --target=build/installed .
	cd build/installed && $(abspath $(BIN))/python -m experiments.train --list_flagfiles | grep world/
	cd build/installed && $(abspath $(BIN))/python -m experiments.describe --dataset=world >/dev/null

docs: $(VENV)/.installed
	$(BIN)/python -m experiments.flag_reference docs/flags.md
	$(BIN)/python -m experiments.results_page

install: $(VENV)/.installed-dev

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("kgjax needs Python 3.11 or later: run make with PYTHON=python3.11 or the like.")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.installed: setup.cfg $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: setup.cfg $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed
