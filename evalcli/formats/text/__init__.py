"""Tables, settings and names in text."""
