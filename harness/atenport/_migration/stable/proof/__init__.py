"""Runs a build: to learn what its functions write and return, and to prove that it is stable."""
