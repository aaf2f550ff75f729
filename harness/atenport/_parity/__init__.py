"""A parity run: cases go to workers, and what goes wrong becomes findings."""
