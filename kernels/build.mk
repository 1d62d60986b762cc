# Builds the kernels, the shim that loads the driver, and the stand-in driver, with the toolkit at CUDA_ROOT.
# cuda.mk runs it from the top of the checkout.

MAKEFLAGS += -j$(shell nproc) --no-builtin-rules
.DELETE_ON_ERROR:
.PHONY: kernels emulator report

NVCC := "$(CUDA_ROOT)/bin/nvcc"
VERSION := $(shell $(NVCC) --version | sed -n 's/.*release \([0-9.]*\),.*/\1/p')
INCLUDE := $(shell for d in "$(CUDA_ROOT)/targets/$$(uname -m)-linux" "$(CUDA_ROOT)/targets/sbsa-linux" "$(CUDA_ROOT)"; do \
    [ -f "$$d/include/cuda.h" ] && echo "$$d/include" && break; done)
ARCHS := $(filter $(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code)),$(CUDA_ARCHS))
ifeq ($(ARCHS),)
$(error CUDA $(VERSION) knows none of the architectures in CUDA_ARCHS: $(CUDA_ARCHS))
endif

FAMILIES := $(basename $(notdir $(wildcard kernels/*.cu)))
HEADERS := $(wildcard kernels/*.cuh kernels/*.h) kernels/build.mk
SHIM := build/cuda/$(VERSION)
OUT := $(SHIM)/sm$(subst $() ,-,$(ARCHS))

# The source differs only at sm_80 and sm_90, so later architectures share the PTX of those, which saves a third of
# the build. The newest PTX is embedded too, for cards that come after the toolkit.
virtual = $(shell for v in 90 80 75; do [ $(1) -ge $$v ] && echo compute_$$v && break; done)
NEWEST := $(call virtual,$(shell printf '%s\n' $(ARCHS) | sort -n | tail -1))
GENCODE := $(foreach a,$(ARCHS),-gencode arch=$(call virtual,$(a)),code=sm_$(a)) -gencode arch=$(NEWEST),code=$(NEWEST)

# The host's compiler only preprocesses, but nvcc reads its headers, which may be newer than the toolkit. From 2.41 on,
# glibc's extensions include functions that clash with CUDA's own, and GCC 15's library uses traits that CUDA 12 lacks.
PLAIN_HEADERS := -allow-unsupported-compiler -U_GNU_SOURCE -D_DEFAULT_SOURCE -D_GLIBCXX_DO_NOT_USE_BUILTIN_TRAITS

# Multiply-adds are fused only where the source says so, since a function that two kernels share must give both the
# same bits.
NVCC_FLAGS := -std=c++17 -Ikernels --fmad=false $(PLAIN_HEADERS) --threads 0 -Xptxas -v,-warn-spills

# The last build's fatbins are the ones embedded, and its flags are the ones in build/cuda/env.
kernels: $(FAMILIES:%=$(OUT)/%.fatbin) $(SHIM)/libcuda.a
	@mkdir -p kernels/fatbin
	@cp $(filter %.fatbin,$^) kernels/fatbin
	@printf '%s\n' 'export CGO_ENABLED=1' \
	    "export CGO_CFLAGS=\"-O2 -Wno-deprecated-declarations '-I$(CURDIR)/kernels/shim' '-I$(INCLUDE)'\"" \
	    "export CGO_LDFLAGS=\"'-L$(CURDIR)/$(SHIM)' -Wl,--no-as-needed -ldl -lpthread -Wl,--as-needed\"" \
	    'export CUDA_HOME="$(CUDA_ROOT)"' >build/cuda/env

$(OUT)/%.fatbin: kernels/%.cu $(HEADERS)
	@mkdir -p $(@D)
	@echo "nvcc $(VERSION) $< for sm_{$(ARCHS)}"
	@$(NVCC) $(NVCC_FLAGS) $(GENCODE) -fatbin $< -o $@ 2>$(@:.fatbin=.log) || { cat $(@:.fatbin=.log) >&2; false; }
	@! grep -i -A2 warning $(@:.fatbin=.log) >&2 || true

$(SHIM)/libcuda.a: $(wildcard kernels/shim/*) kernels/build.mk
	@mkdir -p $(@D)
	@echo '#include <cuda.h>' | $(CC) -E -P -Ikernels/shim -I"$(INCLUDE)" - | awk -f kernels/shim/forwards.awk >$(@D)/forwards.h
	@$(CC) -O1 -fPIC -Wno-deprecated-declarations -Ikernels/shim -I"$(INCLUDE)" -I$(@D) -c kernels/shim/shim.c -o $(@D)/shim.o
	@$(AR) rcs $@ $(@D)/shim.o

report: $(FAMILIES:%=$(OUT)/%.fatbin)
	@awk -v archs='$(ARCHS)' -f kernels/report.awk $(^:.fatbin=.log)

EMULATOR_HEADERS := $(wildcard kernels/emulator/*.h kernels/emulator/*.cuh)
EMULATOR_OBJECTS := $(FAMILIES:%=build/emulator/%.cu.o) \
    $(patsubst kernels/%.cpp,build/%.o,$(wildcard kernels/emulator/*.cpp))
EMULATOR_FLAGS := -std=c++17 -O2 -march=native -fPIC -fno-strict-aliasing -fno-math-errno -ffp-contract=off \
    -ftls-model=initial-exec -fvisibility=hidden -Wall -Wno-unknown-pragmas -Ikernels/emulator

emulator: build/emulator/libcuda.so.1

build/emulator/libcuda.so.1: $(EMULATOR_OBJECTS)
	@$(CXX) -shared -Wl,-z,now,-z,noexecstack,-soname,libcuda.so.1 $^ -o $@ -lpthread

build/emulator/%.cu.o: kernels/%.cu $(HEADERS) $(EMULATOR_HEADERS)
	@mkdir -p $(@D)
	@echo "$(CXX) $< for the stand-in driver"
	@$(CXX) $(EMULATOR_FLAGS) -x c++ -c $< -o $@

build/emulator/%.o: kernels/emulator/%.cpp $(EMULATOR_HEADERS)
	@mkdir -p $(@D)
	@$(CXX) $(EMULATOR_FLAGS) -I"$(INCLUDE)" -c $< -o $@
