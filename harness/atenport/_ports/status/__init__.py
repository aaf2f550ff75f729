"""Where each port stands: its last parity and timing, and what its devices dispatch to."""
