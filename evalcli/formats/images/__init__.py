"""Masks and photos."""
