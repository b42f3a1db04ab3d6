"""Finding the shortcuts in a data set, from a run's heatmaps and its photos."""
