"""Evaluate models from saved predictions."""
