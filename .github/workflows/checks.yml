name: checks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: Tests and lint
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install micromamba
        run: conda create --yes --prefix "$RUNNER_TEMP/mamba" --override-channels -c conda-forge micromamba && echo "$RUNNER_TEMP/mamba/bin" >>"$GITHUB_PATH"
      - name: Run
        run: exec bash .ci/run
