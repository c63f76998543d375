# Needs only Go, git and make: every other tool is pinned in a module under tools/.

# tool gives the path of tool $(2) from module tools/$(1), which Go builds and caches on first use.
tool = "$$(go -C tools/$(1) tool -n $(2))"

APP_VERSION := $(shell sed -n 's/^appVersion: //p' charts/interlock/Chart.yaml)
VERSION ?= $(APP_VERSION)
IMAGE ?= interlock
ARCH ?= $(shell go env GOARCH)

.PHONY: help build image dist unit test e2e test-oldest test-newest test-upgrade test-dist test-libvirt test-node fuzz chaos lint generate controlplane sandbox demo demo-capi bench accuracy

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

# Without Go plugins, which kustomize could load, the linker drops a third of the code. So it does without cgo.
TAGS = kustomize_disable_go_plugin_support

build: ## Build bin/interlock and bin/interlock-libvirt
	go build -tags $(TAGS) -o bin/ ./cmd/...

build-static = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X interlock.dev/interlock/internal/cli.version=$(VERSION)'

image: ## Build bin/interlock-image.tar with no container engine: make image IMAGE=REPOSITORY ARCH=arm64
	GOOS=linux GOARCH=$(ARCH) $(build-static) -o bin/image/interlock ./cmd/interlock
	go -C tools/image run . -binary '$(CURDIR)/bin/image/interlock' -arch $(ARCH) -tag $(IMAGE):$(VERSION) -out '$(CURDIR)/bin/interlock-image.tar'

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
pack-release = go -C tools/image run ./release -version '$(VERSION)' -image '$(IMAGE)' -repository-url '$(REPOSITORY_URL)'

# A release's version is the commit's tag, unless VERSION is on make's command line.
dist test-dist: VERSION = $(shell git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null || echo $(APP_VERSION)-dev)

# The settings are checked first, since each platform takes minutes to compile.
dist: ## Make the files of a release in dist/: make dist [IMAGE=REPOSITORY] [REPOSITORY_URL=URL] [PLATFORMS=linux/amd64]
	@$(pack-release) -check
	@rm -rf dist bin/dist
	@for platform in $(PLATFORMS); do \
		echo "Building $(VERSION) for $$platform"; \
		case $$platform in linux/*) programs=./cmd/... ;; *) programs=./cmd/interlock ;; esac; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(build-static) -o bin/dist/$$platform/ $$programs || exit; \
	done
	@$(pack-release) -checkout '$(CURDIR)' -programs '$(CURDIR)/bin/dist' -helm $(call tool,helm,helm) -out '$(CURDIR)/dist' $(PLATFORMS)
	@ls dist

# packages lists those with tests of level $(1); see test/level.
packages = $(sort $(dir $(shell grep -rlE --include='*_test.go' 'level\.$(1)\b' ./internal ./pkg ./test)))

# Go's test cache cannot see what a test's processes read, hence -count=1.
test-level = INTERLOCK_TEST_LEVEL=$(1) go test -tags $(TAGS) -count=1 -timeout 30m

# Linking takes most of the time, so the packages that have no unit test are left out.
unit: ## Run the tests that start no process
	@go build -o bin/noexec ./test/level/noexec
	go test -tags $(TAGS) -short -timeout 1m -exec '$(CURDIR)/bin/noexec' $$(go list ./... | grep -vE '/(bench|test/integration|test/e2e|test/console|test/upgrade|test/dist|test/node)$$')

test: unit ## Run the unit and integration tests
	@go run ./internal/sandbox/cmd/programs etcd kube-apiserver kube-controller-manager kubectl
	@go build -tags $(TAGS) -o bin/ ./cmd/interlock
	$(call test-level,integration) -p 2 ./test/integration $(call packages,Integration)

# One package at a time, since each runs several control planes. They inherit GOGC, which trades memory for processor time.
e2e: build controlplane ## Test the real binaries, the chart, Cluster API, the demo, the manual and the console
	GOGC=$${GOGC:-200} $(call test-level,e2e) -p 1 $(call packages,E2E)

SERVERS = kube-apiserver kube-controller-manager kube-scheduler

test-oldest: ## Run all three levels against the oldest Kubernetes that the chart accepts, which is built once
	assets=$$(go run ./internal/sandbox/cmd/programs -from tools/oldest $(SERVERS)) && KUBEBUILDER_ASSETS=$$assets $(MAKE) test e2e

test-newest: ## Run all three levels against the newest Kubernetes, which is built once: about 10 minutes on two cores
	assets=$$(go run ./internal/sandbox/cmd/programs -from tools/controlplane etcd kubectl $(SERVERS)) && KUBEBUILDER_ASSETS=$$assets $(MAKE) test e2e

RELEASE ?= aa9b586

test-upgrade: ## Store every format with the last release, and finish each with this build
	go test -tags $(TAGS) -count=1 -timeout 20m ./test/upgrade -release $(RELEASE)

test-dist: dist ## Make dist/, install from it and by go install as the manual says, and run the demo
	go test -tags $(TAGS) -count=1 -timeout 30m ./test/dist -version '$(VERSION)' -image '$(IMAGE)'

test-libvirt: ## Test the libvirt driver against a private libvirtd and QEMU
	INTERLOCK_TEST_LIBVIRT=1 go test -count=1 -timeout 5m ./internal/machines/libvirt

test-node: image build ## Run the chart, Jobs and a libvirt machine on a real kubelet, in QEMU
	go test -tags $(TAGS) -count=1 -v -timeout 60m ./test/node -node

FUZZTIME ?= 2m

# Go fuzzes one target at a time. With -short, a TestMain starts no control plane.
fuzz: ## Run each fuzz target for a while: make fuzz [FUZZTIME=2m]
	@grep -roE --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' ./api ./internal ./pkg ./test | sort | while IFS=': ' read -r file _ target; do \
		echo "== $$target in $${file%/*}"; \
		go test -tags $(TAGS) -short -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$${file%/*}" || exit; \
	done

SEED ?= 0
DURATION ?= 4m
REPLICAS ?= 2

# The run has deadlines of its own, which follow DURATION.
chaos: controlplane ## Break things under a workload, and check the guarantees: make chaos [SEED=N] [DURATION=4m] [REPLICAS=2] [RACE=1]
	go test ./test/chaos -count=1 -v -timeout 0 -seed $(SEED) -duration $(DURATION) -replicas $(REPLICAS) $(if $(filter 1,$(RACE)),-operator-race)

lint: ## Run the linters and check formatting
	@$(call tool,lint,golangci-lint) run
	@cd tools/image && "$$(go -C ../lint tool -n golangci-lint)" run
	@$(call tool,helm,helm) lint --quiet --strict charts/interlock
	@$(call tool,actionlint,actionlint)

# Removing the CRDs first exposes any whose type is gone.
generate: ## Regenerate deep-copy functions and CRDs from api/, rbac.yaml from the chart, the console's pages, and the reference pages
	@rm -f charts/interlock/definitions/*.yaml
	@$(call tool,generate,controller-gen) object crd paths=./api/... output:crd:dir=charts/interlock/definitions
	@{ echo '# Generated from the chart by `make generate`: its roles, for an operator that runs without it.'; \
		printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: interlock-system\n'; \
		$(call tool,helm,helm) template interlock charts/interlock --namespace interlock-system --set crdsInstalledBy=Operator \
		-s templates/operator-rights.yaml -s templates/people-rights.yaml -s templates/webhooks.yaml; } > internal/operator/manifests/rbac.yaml
	@$(call tool,generate,templ) fmt -log-level warn internal/console
	@$(call tool,generate,templ) generate -log-level warn -path internal/console
	@go run ./docs/reference

controlplane: ## Fetch or build the programs that the tests run, once
	@go run ./internal/sandbox/cmd/programs

# Not `go run`, which does not pass on SIGTERM and reports Ctrl-C as a failure.
sandbox: build ## Run a local control plane with the operator, until Ctrl-C
	@bin/interlock sandbox

demo: build ## Watch a wait for a release, a delete held for a backup and an approval, and a held Helm upgrade
	@bin/interlock demo

demo-capi: build ## Watch Cluster API wait for Hooks as it makes and deletes Machines
	@bin/interlock demo --cluster-api

bench: controlplane ## Measure each job against its targets
	go test ./bench -run '^$$' -bench . -benchtime 1x -timeout 60m

accuracy: ## Score readiness verdicts against labelled objects: make accuracy CORPUS=PATH
	@go run ./bench/accuracy $(CORPUS)
