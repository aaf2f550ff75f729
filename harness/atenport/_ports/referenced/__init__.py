"""Checks an op that has no spec.py: its truth is ATen's own op, or a reference in PyTorch."""
