"""Files as tables of named columns. Nothing here knows a role or a metric."""
