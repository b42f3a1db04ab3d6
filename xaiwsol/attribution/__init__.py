"""Model and images to heatmaps."""
