"""Rewrites C++ and CUDA from ATen to the stable ABI."""
