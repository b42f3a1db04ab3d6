"""The workspace: the only code that knows HDF5 or SQL."""
