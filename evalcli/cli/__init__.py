"""Flags and YAML jobs in, exit codes out."""
