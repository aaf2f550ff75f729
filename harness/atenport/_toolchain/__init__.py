"""Compiling and caching an implementation."""
