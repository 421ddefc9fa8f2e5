name: Publish

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: ci
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - uses: denoland/setup-deno@v2
        with: { deno-version: 2.9.6 }
      - name: The tag names the version
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version deno.json)"
      - run: deno task build
      - run: deno publish
      # Both registries trust this workflow through OIDC, so there is no secret.
      - name: Publish to npm, unless this version was published by hand
        run: |
          version=$(jq -r '.name + "@" + .version' deno.json)
          if [ -z "$(npm view "$version" version 2>/dev/null)" ]; then npm publish ./dist/*.tgz --access public; fi
