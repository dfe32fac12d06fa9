"""Boxes in any layout, as batches of whole images."""
