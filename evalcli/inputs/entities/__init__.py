"""Entities as character offsets or as strings, as batches of documents."""
