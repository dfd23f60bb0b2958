name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  seeds:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - name: Simulate seeds that no earlier night has tried
        run: make simulate FIRST=$((GITHUB_RUN_NUMBER * 100000)) SEEDS=100000

  mutants:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make mutants

  nodes:
    runs-on: ubuntu-24.04
    # The guests are made of Debian 12's packages.
    container: rust:1.95-bookworm
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes python3-venv
      - uses: ./.github/actions/setup
      - run: make test-nodes

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make advisories

  openstack:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make test-openstack
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: openstack-logs
          path: target/openstack
