"""The processes that run kernels. Only this package and the loader import torch."""
