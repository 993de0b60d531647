# The harness's own tests, and the suite on the versions that requirements.lock pins.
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
  tests:
    runs-on: ubuntu-latest
    container:
      image: python:3.11-bookworm
      options: --cap-add=SYS_ADMIN --init  # for unshare, and to reap the processes that the fault tests orphan
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: bash .ci/run
        env:
          # The real models and photos aren't in the repository, so the tests on them skip here.
          LITECONFORM_MAY_SKIP_DATA: "true"

  judge:
    strategy:
      fail-fast: false
      matrix:
        runtime: [tflite, onnxruntime, tvm, mnn, litert, armnn, one, tflm, openvino, opencv, iree,
                  "litert:accelerator=cpu", "litert:accelerator=gpu", "tflite:threads=2", "litert:threads=2"]
    runs-on: ubuntu-latest
    container:
      image: python:3.11-bookworm  # Debian 12, which packages Arm NN
      options: --cap-add=SYS_ADMIN  # without which Docker blocks unshare, and runtimes keep the network
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: unshare --net true
      - if: matrix.runtime == 'armnn'
        run: apt-get update && apt-get install -y --no-install-recommends python3-pyarmnn libarmnn-cpuref-backend22
      - if: matrix.runtime == 'litert:accelerator=gpu'
        uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - if: matrix.runtime == 'litert:accelerator=gpu'
        name: Install a software Vulkan driver
        run: |
          apt-get update && apt-get install -y --no-install-recommends libvulkan1
          micromamba create -y -q -p /opt/lavapipe -c conda-forge mesa-lavapipe
          echo "VK_ICD_FILENAMES=$(echo /opt/lavapipe/share/vulkan/icd.d/lvp_icd.*.json)" >> "$GITHUB_ENV"
      - run: pip install -c requirements.lock .
      - run: liteconform run -r "$RUNTIME" --out out
        env:
          RUNTIME: ${{ matrix.runtime }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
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
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: parts
      - run: find parts -name results.json | sort -V | xargs liteconform report --out out
      - run: cat out/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: report
          path: out
          overwrite: true
