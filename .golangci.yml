version: "2"
run:
  build-tags: [chart, kubelet, lab, scheduler]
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
        # The direction of imports. Each rule lists all of our packages that its own may import.
        leaves:
          files: ["**/internal/coalesce/*.go", "**/internal/config/*.go", "**/internal/handover/*.go", "**/internal/ownership/*.go", "**/internal/permissions/*.go", "**/internal/reconcile/*.go", "**/internal/service/*/*.go", "**/internal/version/*.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
        openstack:
          files: ["**/internal/openstack/*.go", "**/internal/nodeinfo/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/coalesce
            - github.com/openstack-ccm/openstack-ccm/internal/config
            - github.com/openstack-ccm/openstack-ccm/internal/version
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
        above-openstack:
          files: ["**/internal/inventory/*.go", "**/internal/report/*.go", "**/internal/topology/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/coalesce
            - github.com/openstack-ccm/openstack-ccm/internal/nodeinfo
            - github.com/openstack-ccm/openstack-ccm/internal/openstack
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
        cloud:
          files: ["**/internal/cloud/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/coalesce
            - github.com/openstack-ccm/openstack-ccm/internal/config
            - github.com/openstack-ccm/openstack-ccm/internal/inventory
            - github.com/openstack-ccm/openstack-ccm/internal/openstack
            - github.com/openstack-ccm/openstack-ccm/internal/report
            - github.com/openstack-ccm/openstack-ccm/internal/nodeinfo
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
        model:
          files: ["**/internal/loadbalancer/model/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/openstack
            - github.com/openstack-ccm/openstack-ccm/internal/ownership
            - github.com/openstack-ccm/openstack-ccm/internal/report
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
            - pkg: k8s.io/api/
              desc: the engine knows no Kubernetes object
            - pkg: k8s.io/client-go
              desc: the engine knows no Kubernetes object
        # The planner cannot name the client.
        plan:
          files: ["**/internal/loadbalancer/plan/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model
            - github.com/openstack-ccm/openstack-ccm/internal/ownership
            - github.com/openstack-ccm/openstack-ccm/internal/report
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
            - pkg: k8s.io/api/
              desc: the engine knows no Kubernetes object
            - pkg: k8s.io/client-go
              desc: the engine knows no Kubernetes object
            - pkg: context
              desc: the planner calls nothing
            - pkg: k8s.io/klog
              desc: the planner records nothing
        engine:
          files: ["**/internal/loadbalancer/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/cloud
            - github.com/openstack-ccm/openstack-ccm/internal/coalesce
            - github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/
            - github.com/openstack-ccm/openstack-ccm/internal/openstack
            - github.com/openstack-ccm/openstack-ccm/internal/ownership
            - github.com/openstack-ccm/openstack-ccm/internal/report
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
            - pkg: k8s.io/api/
              desc: the engine knows no Kubernetes object
            - pkg: k8s.io/client-go
              desc: the engine knows no Kubernetes object
        service:
          files: ["**/internal/service/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/inventory
            - github.com/openstack-ccm/openstack-ccm/internal/service/
            - github.com/openstack-ccm/openstack-ccm/internal/cloud
            - github.com/openstack-ccm/openstack-ccm/internal/config
            - github.com/openstack-ccm/openstack-ccm/internal/loadbalancer$
            - github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model
            - github.com/openstack-ccm/openstack-ccm/internal/nodeinfo
            - github.com/openstack-ccm/openstack-ccm/internal/ownership
            - github.com/openstack-ccm/openstack-ccm/internal/reconcile
            - github.com/openstack-ccm/openstack-ccm/internal/report
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
        routes-and-match:
          files: ["**/internal/routes/*.go", "**/internal/node/match/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/cloud
            - github.com/openstack-ccm/openstack-ccm/internal/coalesce
            - github.com/openstack-ccm/openstack-ccm/internal/config
            - github.com/openstack-ccm/openstack-ccm/internal/inventory
            - github.com/openstack-ccm/openstack-ccm/internal/nodeinfo
            - github.com/openstack-ccm/openstack-ccm/internal/openstack
            - github.com/openstack-ccm/openstack-ccm/internal/ownership
            - github.com/openstack-ccm/openstack-ccm/internal/reconcile
            - github.com/openstack-ccm/openstack-ccm/internal/report
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
        node:
          files: ["**/internal/node/*/*.go", "**/pkg/instances/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/openstack-ccm/openstack-ccm/internal/cloud
            - github.com/openstack-ccm/openstack-ccm/internal/coalesce
            - github.com/openstack-ccm/openstack-ccm/internal/config
            - github.com/openstack-ccm/openstack-ccm/internal/inventory
            - github.com/openstack-ccm/openstack-ccm/internal/nodeinfo
            - github.com/openstack-ccm/openstack-ccm/internal/openstack
            - github.com/openstack-ccm/openstack-ccm/internal/ownership
            - github.com/openstack-ccm/openstack-ccm/internal/reconcile
            - github.com/openstack-ccm/openstack-ccm/internal/report
            - github.com/openstack-ccm/openstack-ccm/internal/topology
            - github.com/openstack-ccm/openstack-ccm/internal/node/
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/
              desc: see the order of the packages in docs/architecture.md
        commands:
          files: ["**/pkg/**", "**/internal/preview/*.go", "**/internal/cleanup/*.go", "**/internal/servicepath/*.go", "!$test"]
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/internal/cli
              desc: only the binary has commands
        internal:
          files: ["**/internal/**", "!$test"]
          deny:
            - pkg: github.com/openstack-ccm/openstack-ccm/pkg
              desc: pkg is the front of internal, and not the other way round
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
