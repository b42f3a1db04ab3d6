"""Neural-backed decision trees: hierarchy, inference, loss, and a photo's path."""

from xaiwsol.lazy import on_first_use

__getattr__, __all__ = on_first_use(
    __name__,
    Hierarchy="hierarchy",
    TreeHead="inference",
    TreeLoss="inference",
    induce_tree="trees",
    plot_tree="trees",
    decisions="paths",
)
