"""The small headers that a rewrite leaves beside the sources, and how they get there."""
