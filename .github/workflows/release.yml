name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  binary:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, image: "node:26-bookworm" }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, image: "node:26-bookworm" }
          - { target: x86_64-apple-darwin, runner: macos-latest, crossCompiled: true }
          - { target: aarch64-apple-darwin, runner: macos-latest }
    runs-on: ${{ matrix.runner }}
    # scripts/test.sh installs Debian's packages. A job with no image runs on the runner itself.
    container:
      image: ${{ matrix.image }}
      options: --privileged --init
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - run: deno task compile --target ${{ matrix.target }}
      - name: Test the binary
        if: ${{ !matrix.crossCompiled }}
        # Without CI=true, tests that need a program which the runner lacks are skipped.
        run: ${{ runner.os == 'macOS' && 'sudo' || '' }} env PATH="$PATH" RUNWATCH_TEST_COMPILED=1 sh scripts/test_build.sh "$PWD/dist/runwatch"
        # The tests read /proc and use GNU tools, so on macOS they inform and do not gate.
        continue-on-error: ${{ runner.os == 'macOS' }}
      - run: cp dist/runwatch runwatch-${{ matrix.target }}
      - uses: actions/upload-artifact@v7
        with:
          name: runwatch-${{ matrix.target }}
          path: runwatch-${{ matrix.target }}

  publish:
    needs: [test, binary]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version deno.json)" -a "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - run: deno task compile --bundle-only
      - uses: actions/download-artifact@v8
        with:
          path: dist/release
          merge-multiple: true
      - run: npm pack . ./dist/npm --pack-destination dist/release
      - run: sha256sum runwatch-* > SHA256SUMS
        working-directory: dist/release
      - run: gh release create "$GITHUB_REF_NAME" dist/release/* --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
      - run: deno publish
      - run: deno publish
        working-directory: dist/cli
      # npm authenticates this workflow as a trusted publisher, through its id token.
      - run: npm publish --access public
      - run: npm publish --access public
        working-directory: dist/npm
