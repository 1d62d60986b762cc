#!/bin/sh
# Prints the folder of a CUDA toolkit that suits this machine's driver, and installs one if there is none.
# CUDA_VERSION, such as 12.9, asks for one no newer than that.
#
# Failing that it says why. It exits with 3 where the CPU's program will do, with no NVIDIA driver and no
# CUDA_VERSION, and otherwise with 1.
set -u

asked=${CUDA_VERSION:-}
usual=13.0 # the one to install, if nothing calls for another

older() { printf '%s\n' "$@" | sort -V | head -n 1; }

# The newest CUDA that the driver runs, such as 12.4; empty with no driver.
driver=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version *: *\([0-9][0-9]*\.[0-9]*\).*/\1/p' | head -n 1)
if [ -z "$driver" ] && [ -e /proc/driver/nvidia/version ]; then
    driver=12.0 # a driver that does not say
fi

give_up() {
    if [ -n "$driver$asked" ]; then
        echo "kiln: cannot build for the GPU: $1. $2" >&2
        exit 1
    fi
    echo "kiln: building without CUDA: this machine has no NVIDIA driver, and $1." >&2
    exit 3
}

# Succeeds for a toolkit from CUDA 12 on whose programs the driver can run.
suits() {
    release=$("$1/bin/nvcc" --version 2>/dev/null | sed -n 's/.*release \([0-9.]*\),.*/\1/p')
    limit=${driver:-$release}
    [ -n "$release" ] && [ "${release%.*}" -ge 12 ] && [ "${release%.*}" -le "${limit%.*}" ] &&
        [ "$(older "$release" "${asked:-$release}")" = "$release" ]
}

[ "$(uname -s)" = Linux ] || give_up "Kiln's CUDA build needs Linux" "Build with make."
command -v g++ >/dev/null || give_up "g++ is not installed" "Install it, on Debian and Ubuntu with apt install g++."
if [ -n "$driver" ] && [ "${driver%.*}" -lt 12 ]; then
    give_up "the NVIDIA driver supports only CUDA $driver" "Install driver 525 or later."
fi

on_path=$(command -v nvcc) && on_path=$(dirname "$(dirname "$(readlink -f "$on_path")")")
for root in "${CUDA_HOME:-}" "$on_path" /usr/local/cuda /opt/cuda; do
    [ -n "$root" ] || continue
    if suits "$root"; then
        echo "$root"
        exit 0
    elif [ -x "$root/bin/nvcc" ] || [ "$root" = "${CUDA_HOME:-}" ]; then
        echo "kiln: passing over $root, which is not a toolkit of CUDA 12 or later that suits the driver and CUDA_VERSION." >&2
    fi
done

version=$(older "${asked:-$usual}" "${driver:-${asked:-$usual}}")
root=${XDG_CACHE_HOME:-$HOME/.cache}/kiln/cuda-$version
advice="Install a CUDA toolkit from 12.0 to $version and set CUDA_HOME, or install micromamba and run make gpu again."

# An installer writes the history when it has finished.
if ! suits "$root" || [ ! -s "$root/conda-meta/history" ]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
        give_up "there is no CUDA toolkit, and no micromamba, mamba or conda to install one" "$advice"
    echo "kiln: installing the CUDA $version compiler from conda-forge in $root" >&2
    rm -rf "$root"
    if ! "$installer" create --yes --quiet --prefix "$root" --override-channels --channel conda-forge \
        "cuda-version>=12,<=$version" cuda-nvcc-tools cuda-nvcc-impl cuda-driver-dev cuda-cudart-dev cuda-cuobjdump >&2 ||
        ! suits "$root"; then
        rm -rf "$root"
        give_up "$(basename "$installer") could not install the CUDA toolkit" "$advice"
    fi
fi
echo "$root"
