# The suites that need no root. Those on a real OpenStack and a real kubelet need Debian 12, and are left to .ci/run.
# This has been checked with actionlint, and has never run on GitHub.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 80
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-oldest, test-chart, test-scheduler, race, demo]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/tools
      - name: List Ubuntu's packages, for promtool
        if: matrix.target == 'test-chart'
        run: sudo apt-get update --quiet
      - run: make "$TARGET" SHORT=1
        env:
          TARGET: ${{ matrix.target }}
