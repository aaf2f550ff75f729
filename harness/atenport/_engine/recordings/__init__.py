"""Calls that were stored with their arguments, and the answers that a trusted party gives."""
