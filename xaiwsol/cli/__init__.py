"""A module for each command: options in, one call to a job, output out."""
