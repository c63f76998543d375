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
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega] # for the tests' helpers under test/
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down the table in docs/concepts/architecture.md.
    # Each rule lists what its files may import from this module; the rest of it is denied.
    depguard:
      rules:
        api:
          list-mode: lax
          files: ["${base-path}/api/**", "!$test"]
          deny: &module
            - pkg: interlock.dev/interlock
              desc: imports point down, and a feature imports no other's controllers
          allow:
            - interlock.dev/interlock/api
        support:
          list-mode: lax
          files: ["${base-path}/internal/{callout,condition,expr,kube,target,text}/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/kube
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
        library:
          list-mode: lax
          files: ["${base-path}/{pkg,internal/claim,internal/graph,internal/profile,internal/readiness}/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/kube
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
            - interlock.dev/interlock/internal/claim
            - interlock.dev/interlock/internal/graph
            - interlock.dev/interlock/internal/profile
            - interlock.dev/interlock/internal/readiness
            - interlock.dev/interlock/pkg
        installation:
          list-mode: lax
          files: ["${base-path}/internal/{install,webhook}/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/kube
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/install
        features:
          list-mode: lax
          files: ["${base-path}/internal/{move,reconciler,report,wait}/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/kube
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
            - interlock.dev/interlock/internal/claim
            - interlock.dev/interlock/internal/graph
            - interlock.dev/interlock/internal/profile
            - interlock.dev/interlock/internal/readiness
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/install
            - interlock.dev/interlock/internal/webhook
            - interlock.dev/interlock/internal/hooks/change
            - interlock.dev/interlock/internal/hooks/hookrun
            - interlock.dev/interlock/internal/hooks/match
            - interlock.dev/interlock/internal/hooks/pending
            - interlock.dev/interlock/internal/hooks/query
        hooks:
          list-mode: lax
          files: ["${base-path}/internal/hooks/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/kube
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
            - interlock.dev/interlock/internal/claim
            - interlock.dev/interlock/internal/graph
            - interlock.dev/interlock/internal/profile
            - interlock.dev/interlock/internal/readiness
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/install
            - interlock.dev/interlock/internal/webhook
            - interlock.dev/interlock/internal/hooks
        pause:
          list-mode: lax
          files: ["${base-path}/internal/pause/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/kube
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
            - interlock.dev/interlock/internal/claim
            - interlock.dev/interlock/internal/graph
            - interlock.dev/interlock/internal/profile
            - interlock.dev/interlock/internal/readiness
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/install
            - interlock.dev/interlock/internal/webhook
            - interlock.dev/interlock/internal/pause
        machines:
          list-mode: lax
          files: ["${base-path}/internal/machines/**", "!$test"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
            - interlock.dev/interlock/internal/callout
            - interlock.dev/interlock/internal/condition
            - interlock.dev/interlock/internal/expr
            - interlock.dev/interlock/internal/kube
            - interlock.dev/interlock/internal/target
            - interlock.dev/interlock/internal/text
            - interlock.dev/interlock/internal/claim
            - interlock.dev/interlock/internal/graph
            - interlock.dev/interlock/internal/profile
            - interlock.dev/interlock/internal/readiness
            - interlock.dev/interlock/pkg
            - interlock.dev/interlock/internal/install
            - interlock.dev/interlock/internal/webhook
            - interlock.dev/interlock/internal/machines
        console:
          list-mode: lax
          files: ["${base-path}/internal/console/**", "!$test"]
          deny:
            - {pkg: interlock.dev/interlock/internal/cli, desc: share what both front ends need through hooks/query and hooks/describe}
            - {pkg: html/template, desc: it makes the linker keep every method in interlock; use templ}
        commands:
          list-mode: lax
          files: ["${base-path}/internal/cli/*/*.go", "!$test"]
          deny:
            - pkg: interlock.dev/interlock/internal/cli
              desc: only the root command imports the commands; put what they share in cmdutil
          allow:
            - interlock.dev/interlock/internal/cli/cmdutil
        no-terminal:
          files: ["${base-path}/internal/{disarm,doctor}/**", "!$test"]
          deny:
            - {pkg: interlock.dev/interlock/internal/cli, desc: any front end may use this package}
        pure:
          files: ["${base-path}/internal/hooks/{change,history,hookrun,match,pending,routes,window}/**", "!$test"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client, desc: &pure "this package has no client and no clock; pass in what it must know"}
            - {pkg: k8s.io/client-go, desc: *pure}
            - {pkg: k8s.io/utils/clock, desc: *pure}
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
            - interlock.dev/interlock/internal/kube/manifest
            - interlock.dev/interlock/internal/operator/manifests
            - interlock.dev/interlock/internal/sandbox
            - interlock.dev/interlock/internal/text
        chaos-checker:
          list-mode: lax
          files: ["${base-path}/test/chaos/check/**"]
          deny: *module
          allow:
            - interlock.dev/interlock/api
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
