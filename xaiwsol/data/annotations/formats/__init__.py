"""A module for each annotation format, whose `read(path, photos)` gives `Listed` images."""
