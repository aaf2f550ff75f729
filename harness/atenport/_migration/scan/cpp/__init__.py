"""Rules for C, C++ and CUDA, on tokens."""
