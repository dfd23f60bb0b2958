name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: scripts/release-notes "${GITHUB_REF_NAME#v}" >notes.md
      - run: make dist
        env:
          REGISTRY: ${{ vars.REGISTRY }}
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            dist
            notes.md

  # The repository's variable REGISTRY is HOST/PATH. GitHub's own registry needs no secret.
  publish:
    if: vars.REGISTRY != ''
    needs: [ci, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: release
      - uses: oras-project/setup-oras@v1
      - uses: azure/setup-helm@v4
      - name: Log in
        run: |
          oras login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin <<<"$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin <<<"$PASSWORD"
        env:
          LOGIN: ${{ secrets.REGISTRY_USER || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - run: scripts/publish dist "$REGISTRY"

  # Apart from the build, so that no dependency's build script runs beside a token that may write.
  draft:
    needs: [ci, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file notes.md
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
