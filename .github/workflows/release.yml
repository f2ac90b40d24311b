# Builds wheels and binaries. For a tag such as v0.1.0 it attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: toolsieve${{ matrix.suffix }}
      # The TLS library then needs no assembler on Windows.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Build the binary
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          # Not in target/, which the wheel's build on Linux uses with an older C library.
          cargo +stable install --locked --path . --root "$RUNNER_TEMP/installed" --target-dir "$RUNNER_TEMP/target"
          "$RUNNER_TEMP/installed/bin/$BINARY" route --tools examples/tools.json "Do I need an umbrella?" | grep get_forecast
          mkdir dist
          cp "$RUNNER_TEMP/installed/bin/$BINARY" .
          tar -czf "dist/toolsieve-$TARGET.tar.gz" "$BINARY" README.md LICENSE-APACHE LICENSE-MIT

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out dist

      - name: Try the wheel
        run: |
          python -m pip install dist/*.whl
          toolsieve --version
          python - <<'END'
          from urllib.request import urlopen
          from toolsieve_gateway import Gateway, Selector

          assert "get_forecast" in Selector("examples/tools.json").select("Do I need an umbrella?")
          with Gateway("https://api.openai.com") as gateway:
              assert urlopen(f"{gateway.url}/healthz").status == 200
          END

      - name: Test the wheel with the SDKs
        if: matrix.target == 'x86_64-unknown-linux-gnu'
        run: TESTED_WHEEL=$(echo dist/*.whl) scripts/test-python

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Attach the files to a draft release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum toolsieve* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*
