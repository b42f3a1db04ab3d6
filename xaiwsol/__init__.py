"""Measure how well a classifier's heatmaps find the object."""

from xaiwsol.lazy import on_first_use

__version__ = "0.3.0"
__getattr__, __all__ = on_first_use(
    __name__,
    Workspace="workspace",
    Explainer="explainer",
    Heatmaps="explainer",
    attribute="explainer",
    score="scoring",
    layers="catalog",
    methods="catalog",
    Output="report.output",
    IncompleteError="report.output",
    InputError="errors",
    bovw="",
    nbdt="",
    training="",
)
__dir__ = __all__.copy
