VERSION := $(strip $(shell cat .python-version))
PYTHON = python$(VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
# CONSTRAINTS= installs the newest versions that setup.cfg allows.
CONSTRAINTS ?= constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --only-binary=:all: $(CONSTRAINTS:%=-c %)
IS_VERSION := import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")
WORKDIR ?= runs/world-gcn_gmvae_iaf

.PHONY: run test lint package docs accelerator install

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
	rm -rf build/installed build/lib build/bdist.*
	$(INSTALL) --no-deps --target=build/installed .
	cd build/installed && $(abspath $(BIN))/python -m experiments.train --list_flagfiles | grep world/
	cd build/installed && $(abspath $(BIN))/python -m experiments.train --help >/dev/null
	cd build/installed && $(abspath $(BIN))/python -m experiments.describe --dataset=world >/dev/null

docs: $(VENV)/.installed
	$(BIN)/python -m experiments.flag_reference docs/flags.md
	$(BIN)/python -m experiments.results_page

# Checks and times kgjax on the device that JAX finds, and writes the record that the docs quote.
accelerator: $(VENV)/.installed
	$(BIN)/python -m experiments.benchmarks.accelerator $(FLAGS)

install: $(VENV)/.installed-dev

# An environment is made again if another Python made it, or if its own is gone.
ifneq ($(shell $(BIN)/python -c 'import pip; $(IS_VERSION)' 2>/dev/null && echo usable),usable)
.PHONY: $(VENV)/pyvenv.cfg
endif
$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c '$(IS_VERSION)' 2>/dev/null || { \
	  echo "kgjax needs Python $(VERSION), and '$(PYTHON)' does not run it. Get it with"; \
	  echo "'uv python install $(VERSION)' or 'pyenv install $(VERSION)', or from python.org/downloads."; \
	  echo "If you have it under another name, add PYTHON=/path/to/python."; exit 1; } >&2
	$(PYTHON) -m venv $(if $(wildcard $@),--clear) $(VENV)

$(VENV)/.installed: setup.cfg $(CONSTRAINTS) $(VENV)/pyvenv.cfg
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: setup.cfg $(CONSTRAINTS) $(VENV)/pyvenv.cfg
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed
