"""Finds the code that a patch changes, and that no compared call ran."""
