"""Relative paths made absolute for a cluster, whose workers have their own folders, and back for people."""

import os


def anchored(path: str) -> str:
    return path if path.startswith("~") else os.path.join(_anchor(), path)


def unanchored(text: str) -> str:
    """With any anchored path in it as the user typed it."""
    return text.replace(_anchor(), "")


def _anchor() -> str:
    # The dot tells it from an absolute path that the user gave.
    return os.path.join(os.getcwd(), os.curdir, "")
