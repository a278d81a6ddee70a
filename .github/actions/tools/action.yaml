name: Tools
description: Installs Go, and micromamba for hack/tools to fetch the rest with.
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: ${{ runner.temp }}/micromamba/micromamba
        init-shell: none
    - shell: bash
      run: echo "$RUNNER_TEMP/micromamba" >>"$GITHUB_PATH"
