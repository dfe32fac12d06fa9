"""Jobs from flags, YAML or Python, and the public functions and classes."""
