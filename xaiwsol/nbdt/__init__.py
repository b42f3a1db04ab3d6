"""Neural-backed decision trees: hierarchy, inference, loss and training."""

from xaiwsol.nbdt.hierarchy import Hierarchy
from xaiwsol.nbdt.inference import TreeHead, TreeLoss

__all__ = ["Hierarchy", "TreeHead", "TreeLoss"]
