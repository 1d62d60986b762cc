# make            bin/train for the CPU, which needs only Go
# make gpu        bin/train for NVIDIA GPUs and the CPU (see kernels/cuda.mk for the other CUDA targets)
# make test       every test, with the CUDA code on the stand-in driver and on a GPU if there is one
# make lint       go vet, golangci-lint, ruff and mypy
# make bench      the CPU's speed beside PyTorch, JAX and NumPy
# make gpu-check  a bundle that checks and times the CUDA code on a machine with a GPU
# make install    what make gpu builds, as $(PREFIX)/bin/train
# make dist       a release archive in dist/

GO ?= go
PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BUILD_FLAGS = -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
CUDA_TESTS = ./device/cuda/... ./train ./cmd/train

.PHONY: cpu test test-cpu test-race lint cross generated install dist clean
.NOTPARALLEL:

cpu:
	CGO_ENABLED=0 $(GO) build $(BUILD_FLAGS) -o bin/train ./cmd/train

include kernels/cuda.mk bench/bench.mk

test: test-cpu test-cuda

test-cpu:
	$(GO) test $(TEST_FLAGS) ./...

test-race:
	$(GO) test -race -short $(TEST_FLAGS) ./device/cpu/... ./train ./train/graph ./train/data ./train/read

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

# CI runs this on a clean checkout, where any difference means that the generator was not rerun.
generated:
	$(GO) generate ./device/cpu/...
	git diff --exit-code --stat -- device/cpu

install: gpu
	mkdir -p '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/train '$(DESTDIR)$(PREFIX)/bin/train'

# CUDA 12 runs on more drivers than 13.
dist: NAME = kiln-$(VERSION)-$(shell $(GO) env GOOS)-$(shell $(GO) env GOARCH)
dist:
	$(MAKE) --no-print-directory gpu CUDA_VERSION=12.9
	rm -rf dist/$(NAME)
	mkdir -p dist/$(NAME)/docs
	cp bin/train README.md CHANGELOG.md LICENSE dist/$(NAME)
	cp docs/*.md docs/*.svg dist/$(NAME)/docs
	CGO_ENABLED=1 $(GO) list -e -deps -tags cuda -f '{{with .Module}}{{if not .Main}}{{.Dir}}{{end}}{{end}}' ./cmd/train | sort -u | \
	    while read -r module; do \
	        printf '\n== %s\n\n' "$${module##*/pkg/mod/}"; \
	        find "$$module" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' \) -exec cat {} +; \
	    done >dist/$(NAME)/THIRD-PARTY-LICENSES
	tar -czf dist/$(NAME).tar.gz -C dist $(NAME)
	rm -r dist/$(NAME)
	@echo dist/$(NAME).tar.gz

clean:
	rm -rf bin build dist
