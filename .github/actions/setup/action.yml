name: Set up
description: Installs the oldest supported Rust, and micromamba for scripts/install-test-tools.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt --target wasm32-wasip2
        rustup default "$version"
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
