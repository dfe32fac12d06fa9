"""The rows of a multi-label classifier: sets of classes, or a score for each class."""
