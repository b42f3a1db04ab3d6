"""A function for each command: read, compute, store."""
