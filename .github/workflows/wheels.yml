name: wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - if: runner.os == 'macOS'
        uses: mamba-org/setup-micromamba@v3 # For scripts/install-libomp.
        with:
          init-shell: none
      - run: pip install "cibuildwheel~=4.4"
      - run: cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl

  # These are cross-built by the compiler that scripts/check-windows tests, and then run on Windows.
  windows-wheels:
    strategy:
      fail-fast: false
      matrix:
        python: &pythons ["3.10", "3.11", "3.12", "3.13", "3.14"]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: scripts/build-windows-wheel ${{ matrix.python }} dist
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-windows-${{ matrix.python }}
          path: dist/*.whl

  windows-tests:
    needs: windows-wheels
    strategy:
      fail-fast: false
      matrix:
        python: *pythons
    runs-on: windows-2025
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: wheels-windows-${{ matrix.python }}
          path: dist
      - run: pip install "$(echo dist/*.whl)[test]" torch
      - run: python scripts/smoke.py --torch
      - run: pytest

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz
