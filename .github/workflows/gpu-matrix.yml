name: gpu-matrix

on:
  pull_request:
  push:
    branches: [main, master]
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

concurrency:
  group: gpu-matrix-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  GPU_MATRIX_SOURCE: "."

# Steps that run cells start with `exec`, or cancelling the job would stop only their shell.
jobs:
  simulated:
    name: Simulated host
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install EGL and Mesa
        run: sudo apt-get update && sudo apt-get install --yes libegl1 libgl1 libegl-mesa0 libgl1-mesa-dri
      - name: Install gpu-matrix
        run: python3 -m venv "$RUNNER_TEMP/env" && "$RUNNER_TEMP/env/bin/pip" install "$GPU_MATRIX_SOURCE"
      - name: Run
        run: exec "$RUNNER_TEMP/env/bin/gpu-matrix" run --host simulated
      - if: always()
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: gpu-matrix-simulated
          path: gpu-matrix-report

  plan:
    name: List the GPU runners
    # A pull request can come from a fork, and must never reach a self-hosted runner.
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install gpu-matrix
        run: python3 -m venv "$RUNNER_TEMP/env" && "$RUNNER_TEMP/env/bin/pip" install "$GPU_MATRIX_SOURCE"
      - id: plan
        name: Plan
        run: exec "$RUNNER_TEMP/env/bin/gpu-matrix" plan --github

  gpu:
    name: GPU ${{ matrix.name }}
    needs: plan
    if: github.event_name != 'pull_request' && needs.plan.outputs.jobs != '0'
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    env:
      GPU_HOST: ${{ matrix.host }}
      GPU_RUNNER: ${{ matrix.runner }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install gpu-matrix
        run: python3 -m venv "$RUNNER_TEMP/env" && "$RUNNER_TEMP/env/bin/pip" install "$GPU_MATRIX_SOURCE"
      - name: Run
        if: github.event_name != 'schedule'
        run: exec "$RUNNER_TEMP/env/bin/gpu-matrix" run --host "$GPU_HOST" --runner "$GPU_RUNNER" --shard "$SHARD"
      - name: Run everything
        if: github.event_name == 'schedule'
        run: >-
          exec "$RUNNER_TEMP/env/bin/gpu-matrix" run --host "$GPU_HOST" --runner "$GPU_RUNNER" --shard "$SHARD"
          --all-suites --strategy cover --sample 4
      - if: always()
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: gpu-matrix-shard-${{ matrix.name }}
          path: gpu-matrix-report
          overwrite: true

  merge:
    name: Merge the GPU reports
    needs: [plan, gpu]
    if: ${{ !cancelled() && needs.gpu.result != 'skipped' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install gpu-matrix
        run: python3 -m venv "$RUNNER_TEMP/env" && "$RUNNER_TEMP/env/bin/pip" install "$GPU_MATRIX_SOURCE"
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: gpu-matrix-shard-*
          path: shards
      - uses: actions/cache/restore@5a3ec84eff668545956fd18022155c47e93e2684 # v4.2.3
        with:
          path: gpu-matrix-history.json
          key: gpu-matrix-${{ github.event_name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gpu-matrix-${{ github.event_name }}-
      - name: Merge
        run: exec "$RUNNER_TEMP/env/bin/gpu-matrix" merge shards -c matrix.yaml --history gpu-matrix-history.json
      - if: always()
        uses: actions/cache/save@5a3ec84eff668545956fd18022155c47e93e2684 # v4.2.3
        with:
          path: gpu-matrix-history.json
          key: gpu-matrix-${{ github.event_name }}-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: gpu-matrix-report
          path: gpu-matrix-report
          overwrite: true
