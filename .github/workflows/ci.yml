name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - uses: denoland/setup-deno@v2
        with: { deno-version: 2.9.6 }
      - run: deno install --frozen
      - run: deno task check
      - run: deno publish --dry-run
      - run: deno task smoke
      - run: deno task test:install
      - run: deno task test

  servers:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with: { deno-version: 2.9.6 }
      - uses: mamba-org/setup-micromamba@v2
      - run: deno install --frozen
      - run: deno task test:servers
