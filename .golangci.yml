version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - ginkgolinter # also catches Gomega assertions that assert nothing
    - loggercheck
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down: wiring, jobs, pkg, hold and graph, profile, expr, api.
    # Each rule lists what its files may import from this module; the rest of it is denied.
    depguard:
      rules:
        api:
          list-mode: lax
          files: ["${base-path}/api/**", "!$test"]
          deny: &module
            - pkg: interlock.dev/interlock
              desc: imports point down, and one job never imports another
          allow:
            - interlock.dev/interlock/api
        pkg:
          list-mode: lax
          files: ["${base-path}/pkg/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/graph
            - interlock.dev/interlock/internal/hold
            - interlock.dev/interlock/internal/objects
            - interlock.dev/interlock/internal/profile
            - interlock.dev/interlock/internal/manifest
            - interlock.dev/interlock/internal/text
            - interlock.dev/interlock/internal/verdict
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,demo,doctor,operator,sandbox,pause/controller,machines/controller}/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/admission
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/objects
            - interlock.dev/interlock/internal/remote
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/graph
            - interlock.dev/interlock/internal/hold
            - interlock.dev/interlock/internal/profile
            - interlock.dev/interlock/internal/manifest
            - interlock.dev/interlock/internal/verdict
        demo:
          list-mode: lax
          files: ["${base-path}/internal/{demo,sandbox}/**", "!$test"]
          deny:
            - pkg: interlock.dev/interlock
              desc: the demo and the sandbox use Interlock as its users do
            - pkg: sigs.k8s.io/controller-runtime/pkg/envtest
              desc: importing it panics on a read-only file system, such as the operator's
            - pkg: testing
              desc: this code is linked into interlock
            - pkg: net/http/httptest
              desc: this code is linked into interlock; use internal/sandbox/loopback
            - pkg: text/template
              desc: it makes the linker keep every method in interlock
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/examples
            - interlock.dev/interlock/internal/manifest
            - interlock.dev/interlock/internal/sandbox
            - interlock.dev/interlock/internal/text
        chaos-checker:
          list-mode: lax
          files: ["${base-path}/test/chaos/check/**"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
        pause-controller:
          list-mode: lax
          files: ["${base-path}/internal/pause/controller/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/admission
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/graph
            - interlock.dev/interlock/internal/hold
            - interlock.dev/interlock/internal/objects
            - interlock.dev/interlock/internal/pause
            - interlock.dev/interlock/internal/profile
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
        machines-controller:
          list-mode: lax
          files: ["${base-path}/internal/machines/controller/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/admission
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/hold
            - interlock.dev/interlock/internal/machines
            - interlock.dev/interlock/internal/objects
            - interlock.dev/interlock/internal/remote
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
  exclusions:
    presets:
      - std-error-handling # Close, Flush, printing

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - interlock.dev/interlock

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
