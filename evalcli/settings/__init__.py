"""Each scoring command's own settings: flags, YAML keys and keywords."""
