"""The public functions, which the command line calls too."""
