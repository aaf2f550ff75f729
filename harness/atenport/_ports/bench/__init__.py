"""Times benchmark rows, and compares runs."""
