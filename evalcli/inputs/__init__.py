"""From named columns to checked batches."""
