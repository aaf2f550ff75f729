"""Takes a user's extension through checked steps, from its pinned original to a plain patch."""
