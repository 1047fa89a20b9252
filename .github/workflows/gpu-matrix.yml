name: gpu-matrix

on:
  pull_request:
  push:
    branches: [main]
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

jobs:
  simulated:
    name: Simulated host
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - if: github.event_name == 'schedule'
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: gpu-matrix-history.json
          key: gpu-matrix-simulated-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gpu-matrix-simulated-
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          arguments: --host simulated ${{ github.event_name == 'schedule' && '--strategy cover --tests all --sample 4 --history gpu-matrix-history.json' || '' }}
          artifact: gpu-matrix-simulated
      - if: always() && github.event_name == 'schedule'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: gpu-matrix-history.json
          key: gpu-matrix-simulated-${{ github.run_id }}-${{ github.run_attempt }}

  plan:
    name: List the GPU runners
    # This spares the self-hosted runners from pull requests, but a fork can edit it. To keep forks off them, choose
    # "Require approval for all external contributors" in Settings > Actions > General.
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: plan
        uses: ./ # zizmor: ignore[self-repository]
        with:
          command: plan
          arguments: --github
      - name: Fail a night that has no GPU runner
        if: github.event_name == 'schedule' && steps.plan.outputs.jobs == '0' && vars.GPU_MATRIX_SIMULATED_ONLY != 'true'
        run: |
          echo "::error title=No GPU ran tonight::matrix.yaml lists no runners, so only the simulation ran." \
            "List one, or set the repository variable GPU_MATRIX_SIMULATED_ONLY to true."
          exit 1

  gpu:
    name: GPU ${{ matrix.name }}
    needs: plan
    if: github.event_name != 'pull_request' && needs.plan.outputs.jobs != '0'
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.labels }}
    # The image is chosen in matrix.yaml. An empty text means no container.
    container: ${{ matrix.container || '' }} # zizmor: ignore[unpinned-images]
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          arguments: >-
            ${{ matrix.arguments }}
            ${{ github.event_name == 'schedule' && '--all-suites --strategy cover --tests all --sample 4' || '' }}
          artifact: gpu-matrix-shard-${{ matrix.name }}

  merge:
    name: Merge the GPU reports
    needs: [plan, gpu]
    # GitHub cancels a job that no runner has taken in 24 hours. The merge then fails, and names that runner.
    if: always() && needs.gpu.result != 'skipped'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: gpu-matrix-shard-*
          path: shards
      - uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: gpu-matrix-history.json
          key: gpu-matrix-${{ github.event_name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gpu-matrix-${{ github.event_name }}-
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          command: merge
          arguments: shards -c matrix.yaml --history gpu-matrix-history.json
      - if: always()
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: gpu-matrix-history.json
          key: gpu-matrix-${{ github.event_name }}-${{ github.run_id }}-${{ github.run_attempt }}
