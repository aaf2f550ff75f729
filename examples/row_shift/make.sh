#!/bin/sh
# Builds the extension as PyTorch 0.4 did. It does not work with today's torch.
set -e

if command -v nvcc > /dev/null; then
    cd row_shift/src
    nvcc -c -o row_shift_kernel.cu.o row_shift_kernel.cu -x cu -Xcompiler -fPIC -arch=sm_52
    cd ../..
fi

python build.py
