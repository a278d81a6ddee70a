# For a tag such as v1.2.3: runs the tests, and publishes the image, the chart and the archives.
# This has been checked with actionlint, and has never run on GitHub.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          # Go finds the binary's version among the tags.
          fetch-depth: 0
          persist-credentials: false
      # This job can write, so it runs only GitHub's own actions, and uses the runner's helm.
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false

      - name: Name the image
        run: |
          # A registry takes only lower case.
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:$TAG" >>"$GITHUB_ENV"

      - name: Build the archives, the chart and the manifest
        run: make dist

      - name: Check that they have the tag's version
        run: |
          version=$(hack/version build/dist/openstack-cloud-controller-manager)
          if [[ $version != "$TAG" ]]; then
            echo "::error::The binary has the version $version, and the tag is $TAG."
            exit 1
          fi

      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"

      - name: Publish the image
        run: make push BUILDER=docker

      - name: Publish the chart
        run: helm push "dist/openstack-ccm-${TAG#v}.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"

      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          if [[ $TAG == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$TAG" "${flags[@]}" dist/*
