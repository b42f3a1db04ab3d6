"""Bag of visual words: descriptors, vocabulary, classifiers and word importance."""

from xaiwsol.lazy import on_first_use

__getattr__, __all__ = on_first_use(
    __name__, train="training", visualize="visualization", evaluate="evaluation"
)
