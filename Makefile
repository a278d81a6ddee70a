# One set of build flags everywhere, so that every target shares one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

# Runs a command with etcd and kube-apiserver at hand.
WITH_KUBE = assets=$$(hack/tools kube) && KUBEBUILDER_ASSETS=$$assets
SCRIPTS = .ci/run hack/dist hack/image hack/manifest hack/tools hack/version hack/with-* hack/openstack-lab/openstack-lab
FUZZTIME ?= 30s
export IMAGE ?= localhost/openstack-cloud-controller-manager:dev
export ARCHS ?= amd64 arm64
export PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build image push dist manifest demo test race e2e-openstack e2e-kubelet bench fuzz lint

build:
	go build -o bin/ ./cmd/...

image:
	hack/image context
	hack/image build

push: image
	hack/image push

dist:
	hack/dist

manifest:
	manifest=$$(hack/manifest) && printf '%s\n' "$$manifest" >manifests/openstack-ccm.yaml

demo: build
	@$(WITH_KUBE) go run ./hack/demo $(if $(filter-out 0,$(KEEP)),-keep)

# Integration tests mostly wait, so more of them run at once than there are cores.
test: build
	$(WITH_KUBE) go test -count=1 -parallel=4 -timeout=20m ./...

# The race detector needs cgo, and so a second build of everything.
race:
	CGO_ENABLED=1 go test -race -count=1 -timeout=20m ./internal/... ./pkg/...

e2e-openstack: build
	$(WITH_KUBE) hack/with-lab go test -count=1 -p=1 -timeout=25m -tags=lab -run=Lab -v ./test/contract ./test/e2e

# Nothing can be fetched inside the namespaces, so everything is compiled first.
e2e-kubelet: export ARCHS = $(shell go env GOHOSTARCH)
e2e-kubelet:
	hack/image context
	go build -o build/pause/ ./test/kubelet/testdata/pause
	go test -c -tags=kubelet -o build/ ./test/kubelet
	$(WITH_KUBE) hack/with-namespaces build/kubelet.test -test.v -test.timeout=10m

bench: build
	$(WITH_KUBE) go run ./test/bench -peer='$(abspath $(PEER))' -only='$(ONLY)'

fuzz:
	for target in $$(go test -list='^Fuzz' ./internal/config | grep ^Fuzz); do \
		go test -run='^$$' -fuzz="^$$target$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=100x ./internal/config || exit; \
	done

lint:
	go vet -tags=lab,kubelet ./...
	tools=$$(hack/tools lint) && PATH=$$PATH:$$tools && "$$tools/golangci-lint" run && shellcheck $(SCRIPTS)
