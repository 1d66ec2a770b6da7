PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check
TOXIPROXY := github.com/Shopify/toxiproxy/v2/cmd/server@v2.11.0
export PATH := $(abspath $(BIN)):$(CURDIR)/.tools:$(PATH)
unexport PYTHONDONTWRITEBYTECODE  # Each test process would compile its libraries again.

.PHONY: demo check test lint setup toxiproxy test-docker test-versions bench reference

demo: $(VENV)/.core toxiproxy
	$(BIN)/chaos run scenarios/rate_limit_all.yaml

check: lint
	$(BIN)/pytest -n auto --dist worksteal -q -m "not agent"

test: lint toxiproxy
	$(BIN)/pytest -n auto --dist worksteal -q -rs

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: $(VENV)/.dev toxiproxy

test-docker: setup
	scripts/test-docker

test-versions: setup
	scripts/test-versions
	scripts/test-lowest

bench: setup
	$(BIN)/python benchmarks/speed.py $(ONLY)

reference: $(VENV)/.core
	$(BIN)/python scripts/reference.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "graphchaos needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.core

toxiproxy:
	@if [ -x .tools/toxiproxy-server ] || command -v toxiproxy-server >/dev/null; then :; \
	elif command -v go >/dev/null; then \
		echo "Building Toxiproxy"; \
		GOBIN="$(CURDIR)/.tools" go install $(TOXIPROXY) && mv .tools/server .tools/toxiproxy-server \
			|| echo "Left out: Toxiproxy, because it did not build. Link faults will not run."; \
	else \
		echo "Left out: Toxiproxy, because Go is not installed. Link faults (scenarios/network) and their tests will not run."; \
	fi
