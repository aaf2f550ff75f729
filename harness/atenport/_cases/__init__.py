"""Cases: recipes for one call each, and how they are made and shrunk."""
