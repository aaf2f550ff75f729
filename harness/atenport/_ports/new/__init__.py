"""The skeleton of a new op."""
