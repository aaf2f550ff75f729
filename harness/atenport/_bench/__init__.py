"""Benchmark rows and their statistics."""
