"""Segmentation masks: pairing them, turning them into integer pixels, and what those integers mean."""
