# One set of build flags everywhere, so that every target shares one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

# Runs a command with etcd and kube-apiserver at hand.
WITH_KUBE = assets=$$(hack/tools kube) && KUBEBUILDER_ASSETS=$$assets
SCRIPTS = .ci/run hack/dist hack/image hack/manifest hack/tools hack/version hack/with-* hack/openstack-lab/openstack-lab hack/openstack-lab/*.sh
# The build tags of the suites that need more than make test does.
SUITE_TAGS = chart,kubelet,lab,scheduler
FUZZTIME ?= 30s
export IMAGE ?= localhost/openstack-cloud-controller-manager:dev
export ARCHS ?= amd64 arm64
export PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build image push dist generate traces demo test test-oldest test-chart test-scheduler race e2e-openstack e2e-traffic e2e-kubelet bench bench-lab bench-traffic bench-recovery fuzz lint help

build: ## Build bin/openstack-cloud-controller-manager
	go build -o bin/ ./cmd/...

image: ## Build the image $IMAGE for $ARCHS, with docker, podman or buildah
	hack/image context
	hack/image build

push: image ## Build it and push it
	hack/image push

dist: ## Fill dist/ with archives for $PLATFORMS, the chart and the manifest
	hack/dist

generate: ## Rewrite the flat manifest, and the tables of annotations and of config keys
	go test ./internal/service ./internal/config -run=Reference -update
	manifest=$$(hack/manifest) && printf '%s\n' "$$manifest" >manifests/openstack-ccm.yaml

traces: ## Rewrite the golden traces of the scenarios; review the diff
	rm -rf pkg/cloudprovider/testdata/traces
	go test -count=1 ./pkg/cloudprovider -update

demo: build ## Show the controller at work, with no cloud; KEEP=1 stays up
	@$(WITH_KUBE) go run ./hack/demo $(if $(filter-out 0,$(KEEP)),-keep)

# Integration tests mostly wait, so more of them run at once than there are cores.
test: build ## Run the unit and integration tests
	$(WITH_KUBE) go test -count=1 -parallel=4 -timeout=20m ./...

# TestTheGuidesDoWhatTheyPromise pastes the guides as they are, and one has a hook that takes Kubernetes 1.30.
test-oldest: build ## Run the integration tests on the oldest Kubernetes that is supported; ONLY=pattern chooses
	assets=$$(hack/tools oldest-kube) && KUBEBUILDER_ASSETS=$$assets \
		go test -count=1 -parallel=4 -timeout=20m -run='$(ONLY)' -skip='TestTheGuidesDoWhatTheyPromise' ./test/integration

test-chart: build ## Test the Helm chart, its alerts, and the controller under its roles; needs helm and promtool
	prometheus=$$(hack/tools prometheus) && $(WITH_KUBE) PATH=$$PATH:$$prometheus go test -count=1 -parallel=4 -tags=chart ./test/manifests
	$(WITH_KUBE) go test -count=1 -parallel=4 -tags=chart -run='^TestChart' ./test/integration

test-scheduler: build ## Test what rests on kube-scheduler and kube-controller-manager; needs both
	$(WITH_KUBE) go test -count=1 -tags=scheduler -run='^TestThe(Scheduler|ControllerManager)' ./test/integration

# The race detector needs cgo, and so a second build of everything. With more than one CPU, Go 1.26
# can run two timers of a synctest bubble at once in one context of the detector, which then crashes.
race: ## Run the race detector; SHORT=1 takes a fifth of most seeds and faults
	CGO_ENABLED=1 go test -race $(if $(SHORT),-short) -cpu=1 -count=1 -timeout=70m ./internal/... ./pkg/...

e2e-openstack: build ## Test against a real OpenStack; see hack/openstack-lab
	$(WITH_KUBE) hack/with-lab go test -count=1 -p=1 -timeout=35m -tags=lab -run=Lab -v ./test/contract ./test/e2e

# Nothing can be fetched inside the lab's sandbox, so the modules come first.
e2e-traffic: build ## Send traffic through real load balancers; needs root
	go mod download
	$(WITH_KUBE) OPENSTACK_LAB_DATA_PLANE=1 hack/with-lab \
		go test -count=1 -p=1 -parallel=4 -timeout=25m -tags=lab -run='DataPlane|Traffic' -v ./test/contract ./test/traffic

# Nothing can be fetched inside the namespaces, so everything is compiled first.
e2e-kubelet: export ARCHS = $(shell go env GOHOSTARCH)
e2e-kubelet: ## Test the image under a real kubelet; needs root
	hack/image context
	go build -o build/pause/ ./test/kubelet/testdata/pause
	go test -c -tags=kubelet -o build/ ./test/kubelet
	$(WITH_KUBE) hack/with-namespaces build/kubelet.test -test.v -test.timeout=10m

bench: build ## Measure; ONLY=pattern chooses, PEER=binary compares
	$(WITH_KUBE) go run ./test/bench -peer='$(abspath $(PEER))' -only='$(ONLY)'

bench-lab: build ## Measure a cold start on the lab's Nova, with PEER as in bench
	$(WITH_KUBE) hack/with-lab go run ./test/bench -lab -peer='$(abspath $(PEER))'

bench-traffic: build ## Count lost requests, with ONLY and PEER as in bench; needs root
	go test -c -tags=lab -o build/ ./test/benchtraffic
	$(WITH_KUBE) OPENSTACK_LAB_DATA_PLANE=1 hack/with-lab build/benchtraffic.test -peer='$(abspath $(PEER))' -only='$(ONLY)'

bench-recovery: build ## Time a StatefulSet's move off a stopped server, on the lab; takes 17 minutes
	$(WITH_KUBE) hack/with-lab go test -count=1 -timeout=30m -tags=lab -run=LabAStatefulSet -v ./test/e2e -measure-recovery

# go test fuzzes one target of one package at a time.
fuzz: ## Run each fuzz target under internal/ for $FUZZTIME
	grep -rHo --include='*_test.go' '^func Fuzz[[:alnum:]_]*' internal | sort | while IFS=': ' read -r file _ target; do \
		echo "$$file: $$target"; \
		go test -run='^$$' -fuzz="^$$target$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=100x "./$${file%/*}" </dev/null || exit; \
	done

# golangci-lint's cache holds absolute paths. One that two checkouts share reports the other's files.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint-cache
lint: ## Run go vet, golangci-lint, shellcheck and actionlint
	go vet -tags=$(SUITE_TAGS) ./...
	tools=$$(hack/tools lint) && PATH=$$PATH:$$tools && "$$tools/golangci-lint" run && shellcheck $(SCRIPTS) && actionlint .github/workflows/*.yaml

help: ## List these
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile
