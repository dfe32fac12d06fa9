"""Relative paths made absolute for a cluster, whose workers have their own folders, and back for people."""

import os


def anchored(path: str) -> str:
    is_name = path.isalnum() and not os.path.exists(path)  # such as a preset's
    return path if is_name or path.startswith("~") else os.path.join(_anchor(), path)


def unanchored(text: str) -> str:
    """With any anchored path in it as the user typed it."""
    return text.replace(_anchor(), "")


def _anchor() -> str:
    # The dot tells it from an absolute path that the user gave.
    return os.path.join(os.getcwd(), os.curdir, "")
