"""The processes that run kernels."""
