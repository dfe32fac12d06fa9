"""The formats made for boxes."""
