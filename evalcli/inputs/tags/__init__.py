"""Tags and emissions, as batches of sequences."""
