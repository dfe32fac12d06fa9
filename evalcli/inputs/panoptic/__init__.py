"""Panoptic segmentations: PNGs with a JSON of their segments, or arrays of (class, instance)."""
