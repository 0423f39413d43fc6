# Every pull request, and every push to main, runs the tests, the upgrade test and the dependency audit.
name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: ${{ matrix.script }}
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, scripts/test-upgrade, scripts/audit]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # As root on Debian, the scripts install what they need. Some tests make network and mount namespaces.
    container:
      image: node:22-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade test builds the released commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the Rust that Cargo.toml names
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs |
            sh -s -- -y --profile minimal --default-toolchain "$rust" --component clippy --component rustfmt
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash ${{ matrix.script }}
