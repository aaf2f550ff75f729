"""Workspaces, and the op.yaml files in them."""
