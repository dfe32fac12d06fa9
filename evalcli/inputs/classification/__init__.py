"""A classifier's saved output: which columns hold it, in what layout, and its batches in one form."""
