"""Renders a result as one HTML page that loads nothing."""
