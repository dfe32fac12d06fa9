"""Entities that may nest and overlap: their offsets in a text, and their matching."""
