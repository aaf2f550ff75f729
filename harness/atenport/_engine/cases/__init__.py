"""Cases: recipes for one call each. Nothing here knows of ops."""
