name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        tier: [main, slow]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: |
            pyproject.toml
            .ci/stacks/oldest.txt
      - uses: mamba-org/setup-micromamba@v2
      # The reference data has licences of its own, so it is not in the repository: see docs/testing.md.
      - name: Fetch the reference data
        env:
          URL: ${{ vars.REFERENCE_DATA_URL }}
        run: |
          : "${URL:?Set the repository variable REFERENCE_DATA_URL to a .tar.gz of the reference data}"
          mkdir "$RUNNER_TEMP/reference-data"
          curl --fail --silent --show-error --location "$URL" | tar -xz -C "$RUNNER_TEMP/reference-data"
      - run: .ci/run ${{ matrix.tier }}
        env:
          DISTTREE_REFERENCE_DATA: ${{ runner.temp }}/reference-data
