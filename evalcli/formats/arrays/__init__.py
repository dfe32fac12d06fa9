"""Named arrays, in files or in memory."""
