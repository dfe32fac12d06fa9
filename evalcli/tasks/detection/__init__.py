"""Scoring boxes: mean-ap and nms."""
