"""Figures from counts and ranks, intervals and paired tests."""
