version: "2"
run:
  build-tags: [lab, kubelet]
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        product:
          files: ["**/cmd/**", "**/pkg/**", "**/internal/**", "!$test"]
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/test
              desc: the simulator and the harness are never linked into the product
            - pkg: sigs.k8s.io/controller-runtime
              desc: it is for starting API servers in tests
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # Independent checks should all report, not stop at the first.
      disable: [require-error]
  exclusions:
    rules:
      # Tests have fixed passwords, seeded randomness and their own temporary files.
      - path: _test\.go
        linters: [gosec]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/openstack-ccm/openstack-ccm]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
