name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  everything:
    name: Tests, lints, site and wheel
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  elsewhere:
    name: Python ${{ matrix.python }} on ${{ matrix.os }}, ${{ matrix.dependencies }} dependencies
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.15"]
        rust: [stable]
        dependencies: [highest]
        include:
          - { os: ubuntu-latest, python: "3.11", rust: "1.89", dependencies: lowest-direct }
    env:
      RUSTUP_TOOLCHAIN: ${{ matrix.rust }}
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v8.2.0
        with:
          python-version: ${{ matrix.python }}
          activate-environment: true
      - run: rustup toolchain install ${{ matrix.rust }} --profile minimal
      - run: uv pip install --resolution ${{ matrix.dependencies }} --editable ".[plot,finance,dask]"
      - run: uv pip install --group test
      - run: cargo test --release --locked --package condens-core
      - run: pytest
