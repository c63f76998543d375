# Publishes a release for each tag such as v1.2.3. docs/guides/install.md has the settings that the repository needs.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: write
  packages: write

defaults:
  run:
    shell: bash

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - name: Name the image
        run: |
          if [[ -z $REGISTRY ]]; then
            echo "::error::Set the repository variable REGISTRY to the host of the registry that gets the image and the chart."
            exit 1
          fi
          echo "IMAGE=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the test of `go install` clones this checkout
          persist-credentials: false

      - uses: actions/setup-go@v6
        with:
          # go.mod names the oldest Go that works. A release should have the newest fixes.
          go-version: "1.26.x"
          check-latest: true
          cache: false

      - name: Build the release, and install from it
        run: make test-dist VERSION="$GITHUB_REF_NAME" IMAGE="$IMAGE" REPOSITORY_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"

      - name: Push the image and the chart
        env:
          REGISTRY_USERNAME: ${{ vars.REGISTRY_USERNAME || github.actor }}
          # The workflow's own token is for GitHub's registry. It is not sent to one that has a user name of its own.
          REGISTRY_PASSWORD: ${{ vars.REGISTRY_USERNAME == '' && github.token || secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          helm=$(go -C tools/helm tool -n helm)
          skopeo login "$REGISTRY" --username "$REGISTRY_USERNAME" --password-stdin <<<"$REGISTRY_PASSWORD"
          skopeo copy --all --preserve-digests "oci-archive:dist/interlock_${version}_image.tar" "docker://$IMAGE:$GITHUB_REF_NAME"
          "$helm" registry login "$REGISTRY" --username "$REGISTRY_USERNAME" --password-stdin <<<"$REGISTRY_PASSWORD"
          "$helm" push "dist/interlock-$version.tgz" "oci://$IMAGE/charts"

      # This comes last, so that no published manifest names an image that is missing.
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --title "$GITHUB_REF_NAME")
          if [[ $GITHUB_REF_NAME == *-* ]]; then
            flags+=(--prerelease)
          fi
          gh release create "$GITHUB_REF_NAME" dist/* "${flags[@]}" --repo "$GITHUB_REPOSITORY" --notes "
          The image is \`$IMAGE:$GITHUB_REF_NAME\`, and the chart is \`oci://$IMAGE/charts/interlock\`.

          - [How to install]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/guides/install.md)
          - [What has changed, and how to upgrade]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md)"
