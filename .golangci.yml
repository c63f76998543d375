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
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,doctor,operator,sandbox,pause/controller,machines/controller}/**", "!$test"]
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
