"""The functions that work on a user's own module and arrays, with no workspace."""
