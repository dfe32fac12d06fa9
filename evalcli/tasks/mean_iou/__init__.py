"""Intersection over union of segmentation masks."""
