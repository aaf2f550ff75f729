"""Cases, workers, judging and shrinking. It knows of no manifest, workspace or extension."""
