"""Runs parity and bench in the CUDA image. Only this package imports docker."""
