"""What a case should give, worked out with NumPy alone."""
