"""Runs any task."""
