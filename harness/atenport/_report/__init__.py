"""The result file, and its renderers."""
