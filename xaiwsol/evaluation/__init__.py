"""Heatmap and truth to outcomes, counts and metrics."""
