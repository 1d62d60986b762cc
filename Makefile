# make            bin/train for the CPU, which needs only Go
# make gpu        bin/train for NVIDIA GPUs and the CPU (see kernels/cuda.mk for the other CUDA targets)
# make test       every test, with the CUDA code on the stand-in driver and on a GPU if there is one
# make lint       go vet, golangci-lint, ruff and mypy, and that the generated assembly is current
# make bench      the CPU's speed beside PyTorch, JAX and NumPy
# make gpu-check  a bundle that checks and times the CUDA code on a machine with a GPU
# make install    bin/train, as last built, into $(PREFIX)/bin
# make dist       an archive in dist/

GO ?= go
PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BUILD_FLAGS = -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
CUDA_TESTS = ./device/cuda/... ./train ./cmd/train

.PHONY: cpu test test-cpu test-race lint cross install dist clean
.NOTPARALLEL:

cpu:
	CGO_ENABLED=0 $(GO) build $(BUILD_FLAGS) -o bin/train ./cmd/train

include kernels/cuda.mk

test: test-cpu test-cuda

test-cpu:
	$(GO) test $(TEST_FLAGS) ./...

test-race:
	$(GO) test -race -short $(TEST_FLAGS) ./device/cpu/... ./train ./train/graph

lint: vet-cuda lint-cuda
	$(GO) vet ./...
	$(GOLANGCI_LINT) run --allow-parallel-runners
	ruff check .
	ruff format --check .
	mypy bench

cross:
	for target in linux/arm64 darwin/arm64 windows/amd64; do \
	    CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} $(GO) build $(BUILD_FLAGS) -o /dev/null ./cmd/train || exit; \
	done

clean:
	rm -rf bin build dist
