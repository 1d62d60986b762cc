# The CUDA targets of the top-level Makefile, which gives GO, BUILD_FLAGS and the target cpu.

# The architectures that get machine code. Fewer build sooner: make gpu CUDA_ARCHS=90
CUDA_ARCHS ?= 75 80 90 100 120
CUDA_TESTS ?= ./device/cuda/...
GOLANGCI_LINT ?= golangci-lint

# Makes targets of kernels/build.mk with the toolkit that is in the shell's variable root.
cuda_make = $(MAKE) --no-print-directory -f kernels/build.mk CUDA_ROOT="$$root" CUDA_ARCHS='$(CUDA_ARCHS)'
with_toolkit = root=$$(sh kernels/toolkit.sh) && $(cuda_make)
with_flags = . build/cuda/env &&
on_stand_in = LD_LIBRARY_PATH="$(CURDIR)/build/emulator"

.PHONY: gpu cuda-kernels env emulator test-cuda vet-cuda lint-cuda kernel-report

# toolkit.sh exits with 3 when it has no toolkit and the machine has no use for one.
gpu:
	@if root=$$(sh kernels/toolkit.sh); then \
	    $(cuda_make) kernels && $(with_flags) $(GO) build $(BUILD_FLAGS) -tags cuda -o bin/train ./cmd/train; \
	else \
	    [ $$? = 3 ] && $(MAKE) --no-print-directory cpu; \
	fi

cuda-kernels:
	@$(with_toolkit) kernels >&2

env: cuda-kernels
	@cat build/cuda/env

emulator:
	@$(with_toolkit) emulator

# Runs the tests with some flags, and fails if one is skipped.
go_test = $(GO) test -tags cuda -count=1 -v $(1) $(TEST_FLAGS) $(CUDA_TESTS) >build/cuda/test.log 2>&1 && \
    ! grep -q -e '--- SKIP' build/cuda/test.log && grep '^ok' build/cuda/test.log || \
    { grep -v -e '^=== ' -e '--- PASS' -e '^stand-in driver' -e '^sm_' build/cuda/test.log; echo 'All of it is in build/cuda/test.log'; false; }

# The tests named TestStandIn… make the driver misbehave, so a real card runs only the others.
test-cuda:
	@$(with_toolkit) kernels emulator
	@echo 'Testing on the stand-in driver'
	@$(with_flags) $(on_stand_in) $(call go_test)
	@if nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then \
	    echo 'Testing on the GPU'; \
	    $(with_flags) $(call go_test,-skip '^TestStandIn'); \
	fi

vet-cuda: cuda-kernels
	$(with_flags) $(GO) vet -tags cuda ./...

lint-cuda: cuda-kernels
	$(with_flags) $(GOLANGCI_LINT) run --allow-parallel-runners --build-tags cuda

# Shared memory is sized for each launch, so it is listed with the launches of the benchmarks' workloads.
kernel-report:
	@$(with_toolkit) kernels emulator >&2 && $(cuda_make) report && echo
	@$(with_flags) $(on_stand_in) $(GO) test -tags cuda -count=1 -v -run Workloads ./device/cuda | grep -E '^(card|sm_)'
