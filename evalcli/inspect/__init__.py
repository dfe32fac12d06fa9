"""What an input holds, and a command line that scores it."""
