"""Errors, versioned files, dtypes and numbers."""
