"""Weights with their preprocessing and class names."""
