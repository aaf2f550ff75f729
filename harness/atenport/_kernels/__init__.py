"""The door for a callable whose truth is another callable."""
