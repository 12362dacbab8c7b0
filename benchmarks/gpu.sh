#!/bin/sh
# The GPU tests and then the GPU benchmark, from a checkout that is not installed.
# Needs numpy, numba, numba-cuda and pytest, in the interpreter that PYTHON names or else python3.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}

# The checkout is the package, whatever its folder is called.
packages=$(mktemp -d)
trap 'rm -r "$packages"' EXIT
ln -s "$checkout" "$packages/ebbmine"
export PYTHONPATH="$packages:$checkout/tests/support${PYTHONPATH:+:$PYTHONPATH}"

# The project's own pytest settings and fixtures need packages that may be missing.
cd "$checkout/tests/gpu_kernels/cuda"
"$python" -m pytest -q -c /dev/null --rootdir . --noconftest -p no:cacheprovider test_kernels.py
"$python" -u "$checkout/benchmarks/gpu.py" "$@"
