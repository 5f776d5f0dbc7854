name: Test

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # Privileged, since the tests start a Docker engine of their own.
    container:
      image: node:26-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v7
        with:
          # The upgrade tests run the previous release from the history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory '*' && bash .ci/run
