name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [pyproject.toml, python/Cargo.toml, .github/workflows/wheels.yml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: 1.95.0
          manylinux: "2_28"
          args: --release --out dist
      - name: The wheel is under 25 MB
        run: test "$(cat dist/*.whl | wc -c)" -lt 25000000
      - name: It trains with NumPy alone
        run: |
          python -m pip install dist/*.whl
          sinew train karate
          python -c "import sinew_gnn; print(sinew_gnn.train('karate').report)"
      - name: It passes its tests
        run: |
          python -m pip install --requirement python/tests/requirements.txt
          python -m pytest
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
