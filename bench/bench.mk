# The benchmark targets of the top-level Makefile, which gives GO, BUILD_FLAGS and the targets cpu and gpu.
# ARGS goes to the script: make bench ARGS='softmax mlp --rounds 3'

with_peers = python=$$(sh bench/python.sh peers) && env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE "$$python"
BUNDLE = build/gpu-check.tar.xz

.PHONY: bench bench-shapes bench-features bench-chart bench-library check-peers gpu-check gpu-bundle

bench: cpu bench-library
	@$(with_peers) -m bench.speed --json build/speed.json $(ARGS)

bench-shapes: cpu bench-library
	@$(with_peers) -m bench.speed --shapes $(ARGS)

bench-features: cpu bench-library
	@$(with_peers) -m bench.features $(ARGS)

bench-chart:
	python3 -m bench.chart build/speed.json docs/speed.svg

bench-library:
	CGO_ENABLED=0 $(GO) build $(BUILD_FLAGS) -o build/bench-library ./bench/library

check-peers: cpu
	@$(with_peers) -m bench.checks $(ARGS)

gpu-check: gpu-bundle
	@if nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then \
	    python3 -m bench.gpu_check $(ARGS); \
	else \
	    echo 'This machine has no GPU. On one that has, run:'; \
	    echo '    tar xf $(notdir $(BUNDLE)) && cd gpu-check && python3 -m bench.gpu_check'; \
	fi

# MNIST is there twice, in the program and for the peers. A dictionary that spans both stores it once.
gpu-bundle: gpu
	@bin/train --version | grep -q CUDA || { echo 'The bundle needs a build with CUDA.' >&2; false; }
	tar -cf $(BUNDLE) --use-compress-program 'xz -T1 --lzma2=preset=0,dict=64MiB,mf=hc4,depth=4' \
	    --transform 's,^,gpu-check/,' bin/train mnist/files LICENSE bench/README.md bench/*.py bench/peers/*.py
	@du -h $(BUNDLE)
