# Each target sets up what it needs: a virtual environment, its packages and a release build.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet
SOURCES := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

# On Linux, Zig links the wheel against glibc 2.17, whatever this machine has.
ifeq ($(shell uname),Linux)
PORTABLE := --zig --compatibility manylinux2014
endif

export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: build demo test lint docs dist bench clean

build: .venv/built

demo: build
	$(BIN)/python examples/geyser.py demo

test: build .venv/group-test
	cargo test --release --locked --package condens-core
	$(BIN)/pytest --numprocesses 2

lint: build .venv/group-lint
	cargo fmt --all --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --all-targets --locked -- --deny warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml condens._core
	$(BIN)/lint-imports --no-cache

docs: build .venv/group-docs
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --doctree-dir target/doctrees --fresh-env docs site
	@echo "Open site/index.html"

# The wheel is built from the sdist, which shows that the sdist is complete.
dist: .venv/group-dist
	rm -rf dist
	$(BIN)/maturin build --release --sdist $(PORTABLE) --out dist
	$(BIN)/twine check --strict dist/*

# BENCH names the modules of benches/speed to run. The two variables would slow NumPy's side.
BENCH ?= $(basename $(notdir $(wildcard benches/speed/[a-z]*.py)))
bench: build .venv/group-bench
	for name in $(BENCH); do \
		env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benches.speed.$$name || exit; \
	done

clean:
	rm -rf .venv target dist site demo python/condens/_core.*so

.venv/created:
	$(PYTHON) -m venv .venv
	$(INSTALL) 'pip>=25.1' 'maturin>=1.9.4,<2'
	touch $@

.venv/built: .venv/created pyproject.toml $(SOURCES)
	$(INSTALL) --no-build-isolation --editable '.[plot]'
	touch $@

.venv/group-%: .venv/created pyproject.toml
	$(INSTALL) --group $*
	touch $@
