name: Newest pi

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  compat:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with: { deno-version: 2.9.6 }
      - run: deno task compat latest

  # A job of its own, so that the newest pi never runs beside a token that can write.
  alert:
    needs: compat
    if: failure()
    runs-on: ubuntu-latest
    permissions:
      issues: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      TITLE: The suite fails on the newest pi
      RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
    steps:
      - run: |
          open=$(gh issue list --search "\"$TITLE\" in:title" --json number --jq length)
          if [ "$open" = 0 ]; then gh issue create --title "$TITLE" --body "See $RUN"; fi
