# The suite on the versions that requirements.lock pins. It fails on a result that differs from what is known.
name: Pinned matrix

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: pinned-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: pip install -c requirements.lock tox tox-uv && tox -e lint

  judge:
    strategy:
      fail-fast: false
      matrix:
        runtime: [tflite, onnxruntime, tvm, mnn, litert, armnn, one, tflm, openvino, "tflite:threads=2", "litert:threads=2"]
    runs-on: ubuntu-latest
    container: python:3.11-bookworm  # Debian 12, which packages Arm NN
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - if: matrix.runtime == 'armnn'
        run: apt-get update && apt-get install -y --no-install-recommends python3-pyarmnn libarmnn-cpuref-backend22
      - run: pip install -c requirements.lock .
      - run: liteconform run -r "$RUNTIME" --out out
        env:
          RUNTIME: ${{ matrix.runtime }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ strategy.job-index }}
          path: out/results.json
          overwrite: true

  report:
    needs: judge
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: pip install -c requirements.lock .
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          path: parts
      - run: find parts -name results.json | sort -V | xargs liteconform report --out out
      - run: cat out/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: out
          overwrite: true
