"""What a network is trained for with a tree."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor

from xaiwsol.nbdt.hierarchy import Hierarchy
from xaiwsol.nbdt.inference import TreeHead, TreeLoss


class TreeObjective:
    """β · cross-entropy + ω · the tree's loss. `weights` gives β and ω after so many epochs."""

    def __init__(self, tree: Hierarchy, weights: Callable[[float], tuple[float, float]]) -> None:
        self._head, self._loss, self._weights = TreeHead(tree), TreeLoss(tree), weights
        self.predictors = {
            "tree_accuracy": lambda logits: self._head(logits).argmax(1),
            "hard_tree_accuracy": self._head.hard,
        }

    def loss(self, logits: Tensor, labels: Tensor, epochs_done: float = 0) -> Tensor:
        beta, omega = self._weights(epochs_done)
        loss = beta * F.cross_entropy(logits, labels)
        return loss + omega * self._loss(logits, labels) if omega else loss
