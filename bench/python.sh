#!/bin/sh
# Prints the path of the Python that has the peers (python.sh peers) or TensorFlow (python.sh tensorflow),
# and first installs it from conda-forge if it is missing.
set -eu

case ${1-} in
peers)
    # PyTorch on OpenBLAS: the MKL build is about half as fast on AMD processors.
    set -- "$1" 'pytorch=*=cpu_generic*' 'libblas=*=*openblas' jax 'jaxlib=*=cpu*' \
        scikit-learn onnx onnxruntime safetensors pandas pyarrow pillow matplotlib-base
    ;;
tensorflow)
    set -- "$1" tensorflow-cpu
    ;;
*)
    echo 'usage: python.sh peers|tensorflow' >&2
    exit 2
    ;;
esac
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/kiln/$1
shift

if [ ! -x "$prefix/bin/python" ]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "Installing $* into $prefix needs micromamba, mamba or conda." >&2
        exit 1
    }
    # Half an environment would pass for a whole one next time.
    trap 'rm -rf "$prefix"' EXIT
    trap 'exit 1' HUP INT TERM
    "$installer" create -y -p "$prefix" --override-channels -c conda-forge python=3.12 "$@" >&2
    trap - EXIT
fi
echo "$prefix/bin/python"
