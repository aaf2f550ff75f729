"""Finds legacy API in an extension's sources, and rewrites what is mechanical. Imports no torch."""
