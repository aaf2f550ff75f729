"""The door for any kernel: a callable against a reference, from a few example calls."""
