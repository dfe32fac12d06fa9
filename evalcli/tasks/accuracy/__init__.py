"""Top-k accuracy, and precision, recall and F1 for each class."""
