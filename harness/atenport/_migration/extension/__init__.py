"""Builds a user's own extension, old or new, and makes their imports find that build."""
