"""What pyarrow decodes."""
