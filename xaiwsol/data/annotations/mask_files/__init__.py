"""Masks that are picture files, read by what their values mean."""
