"""A module for each annotation format. Each reads a path into `Listed` images."""
