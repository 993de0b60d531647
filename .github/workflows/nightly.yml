# The newest release of each runtime, published to GitHub Pages. See docs/reports.md.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  # These jobs run releases that nobody has looked at, so they get no right to write.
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
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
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
      - run: liteconform nightly -r "$RUNTIME" --out out
        env:
          RUNTIME: ${{ matrix.runtime }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ strategy.job-index }}
          path: out/results.json
          overwrite: true

  # These runners have a Neoverse N2, so nothing is emulated.
  arm:
    strategy:
      fail-fast: false
      matrix:
        runtime: [litert, onnxruntime, mnn, openvino, opencv, armnn]
        settings: ["cpu=neoverse-n2"]
        include:
          - { runtime: litert, settings: "cpu=neoverse-n2,precision=half" }
          - { runtime: mnn, settings: "cpu=neoverse-n2,precision=half" }
          - { runtime: openvino, settings: "cpu=neoverse-n2,precision=half" }
          - { runtime: armnn, settings: "cpu=neoverse-n2,precision=half" }
    runs-on: ubuntu-24.04-arm
    container:
      image: python:3.11-bookworm
      options: --cap-add=SYS_ADMIN
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: unshare --net true
      - if: matrix.runtime == 'armnn'
        run: |
          apt-get update
          apt-get install -y --no-install-recommends python3-pyarmnn libarmnn-cpuacc-backend22 libarmnn-cpuref-backend22
      - run: pip install -c requirements.lock .
      - run: liteconform nightly -r "$RUNTIME" --out out
        env:
          RUNTIME: ${{ matrix.runtime }}:${{ matrix.settings }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-arm-${{ strategy.job-index }}
          path: out/results.json
          overwrite: true

  publish:
    needs: [judge, arm]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install -c requirements.lock .
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: parts
      - name: Fetch the history
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git fetch origin history:history || git branch history "$(git commit-tree -m "Start the history" "$(git mktree < /dev/null)")"
          git worktree add history history
      # A regression fails this step, and with it the workflow. The site is published all the same.
      - name: Merge, compare and build the site
        run: |
          shopt -s globstar
          liteconform nightly parts/**/results.json --history history --out site
      - name: Keep the history
        if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        run: |
          cat site/diff.md >> "$GITHUB_STEP_SUMMARY"
          git -C history add .
          git -C history commit --allow-empty -m "Add the results of $(date -u +%F)"
          git push origin history
      - if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        id: deploy
        uses: actions/deploy-pages@v5
