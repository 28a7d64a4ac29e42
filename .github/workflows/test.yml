name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - if: runner.os != 'Windows'
        run: make test
      - if: runner.os == 'Windows'
        run: python -m pip install -r requirements.txt
      - if: runner.os == 'Windows'
        run: python -m pytest --nbval --nbval-current-env tests notebooks
