"""Rules for Python, on its syntax tree."""
