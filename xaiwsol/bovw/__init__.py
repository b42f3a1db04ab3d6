"""Bag of visual words: descriptors, vocabulary, classifiers and word importance."""
