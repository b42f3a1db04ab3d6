"""Inference and loss through a tree, in log space, with prefix sums in place of a loop."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xaiwsol.errors import InputError
from xaiwsol.models.precision import has_float64
from xaiwsol.nbdt.hierarchy import Hierarchy


class TreeHead(nn.Module):
    """Turns a model's logits into the tree's log p(k), the product of the choices on k's path.

    A node's logit is the mean of its classes', and siblings share a softmax (Wan et al. 2021).
    Branch i leads to node i + 1.

    >>> head = TreeHead(Hierarchy.induce([[1.0, 0.0], [0.9, 0.1], [0.0, 1.0]]))
    >>> head(torch.zeros(1, 3)).exp()
    tensor([[0.2500, 0.2500, 0.5000]])
    """

    order: Tensor
    position: Tensor
    start: Tensor
    stop: Tensor
    parent: Tensor
    parent_start: Tensor
    parent_stop: Tensor
    eldest: Tensor

    def __init__(self, hierarchy: Hierarchy) -> None:
        super().__init__()
        parent = hierarchy.parent[1:]
        tables = {
            "order": hierarchy.order,
            "position": hierarchy.start[hierarchy.leaf],
            "start": hierarchy.start[1:],
            "stop": hierarchy.stop[1:],
            "parent": parent,
            "parent_start": hierarchy.start[parent],
            "parent_stop": hierarchy.stop[parent],
            "eldest": parent != hierarchy.parent[:-1],
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def forward(self, logits: Tensor) -> Tensor:
        """Soft inference: log p(k), images × classes."""
        return _like(logits, self._along_paths(self.branches(logits)))

    def hard(self, logits: Tensor) -> Tensor:
        """Hard inference: the class reached by taking the likeliest child at each node.

        >>> head = TreeHead(Hierarchy.induce([[1.0, 0.0], [0.9, 0.1], [0.0, 1.0]]))
        >>> head.hard(torch.tensor([[3.0, -3.0, 1.0]]))  # 0 and 1 together lose to 2
        tensor([2])
        """
        branches = self.branches(logits.detach())
        detours = self._along_paths((branches < self._best_sibling(branches)).double())
        return self.order[detours[:, self.order].argmin(1)].to(logits.device)

    def branches(self, logits: Tensor) -> Tensor:
        """The log probability of each branch among its siblings, images × branches.

        It is in float64, and so on the CPU where the logits' device has none.
        """
        prefix = self._prefix(logits)
        rows, branches = torch.ones(len(logits), len(self.start), device=prefix.device).nonzero().T
        return self._log_softmax(prefix, rows, branches).view(len(logits), -1)

    def margins(self, logits: Tensor) -> Tensor:
        """Each branch's logit less that of its best sibling, images × branches."""
        branches = self.branches(logits)
        best = self._best_sibling(branches)
        leads = branches == best
        runner_up = self._best_sibling(branches.masked_fill(leads, -torch.inf))
        return _like(logits, branches - torch.where(leads & runner_up.isfinite(), runner_up, best))

    def _prefix(self, logits: Tensor) -> Tensor:
        if logits.ndim != 2 or logits.shape[1] != len(self.order):
            raise InputError(
                f"The tree has {len(self.order):,} classes, and the logits have the shape "
                f"{tuple(logits.shape)}."
            )
        if not has_float64(logits.device):
            logits = logits.cpu()
        if self.order.device != logits.device:
            self.to(logits.device)
        # In float32, the difference of two long sums would lose a small node's logit.
        return F.pad(logits.index_select(1, self.order), (1, 0)).cumsum(1, dtype=torch.float64)

    def _log_softmax(self, prefix: Tensor, rows: Tensor, branches: Tensor) -> Tensor:
        """For pairs of image and branch, in which each set of siblings is whole and in order."""
        start, stop = self.start[branches], self.stop[branches]
        upper, lower = prefix.flatten()[rows * prefix.shape[1] + torch.stack([stop, start])]
        node_logits = (upper - lower) / (stop - start)
        family = self.eldest[branches].cumsum(0) - 1
        empty = torch.zeros_like(node_logits)
        peak = empty.scatter_reduce(0, family, node_logits.detach(), "amax", include_self=False)
        shifted = node_logits - peak[family]
        return shifted - empty.index_add(0, family, shifted.exp())[family].log()

    def _best_sibling(self, values: Tensor) -> Tensor:
        index = self.parent.expand_as(values)
        best = torch.zeros_like(values).scatter_reduce(1, index, values, "amax", include_self=False)
        return best[:, self.parent]

    def _along_paths(self, values: Tensor) -> Tensor:
        """For each class, the sum of its path's branches: each adds to a span of the leaves."""
        steps = values.new_zeros(len(values), len(self.order) + 1)
        steps = steps.index_add(1, self.start, values).index_add(1, self.stop, values, alpha=-1)
        return steps.cumsum(1)[:, self.position]


class TreeLoss(TreeHead):
    """The tree supervision loss: the batch mean of −log p(label), with p as `TreeHead` gives it.

    >>> loss = TreeLoss(Hierarchy.induce([[1.0, 0.0], [0.9, 0.1], [0.0, 1.0]]))
    >>> loss(torch.zeros(1, 3), torch.tensor([2]))  # −log 0.5
    tensor(0.6931)
    """

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:  # type: ignore[override]
        prefix = self._prefix(logits)
        labels = labels.to(prefix.device)
        if labels.shape != logits.shape[:1] or ((labels < 0) | (labels >= len(self.order))).any():
            raise InputError(f"Each image needs one label from 0 to {len(self.order) - 1}.")
        position = self.position[labels, None]
        # Only the decisions on the label's path count.
        on_path = (self.parent_start <= position) & (position < self.parent_stop)
        rows, branches = on_path.nonzero().T
        leaf = position[rows, 0]
        taken = (self.start[branches] <= leaf) & (leaf < self.stop[branches])
        loss = -(self._log_softmax(prefix, rows, branches) * taken).sum() / len(logits)
        return _like(logits, loss)


def _like(logits: Tensor, result: Tensor) -> Tensor:
    """The result on the logits' device, in their precision or at least float32."""
    return result.to(torch.promote_types(logits.dtype, torch.float32)).to(logits.device)
