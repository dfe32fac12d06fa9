"""A token and its tags on each line."""
