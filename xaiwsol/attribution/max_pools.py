"""DeepLIFT's rule for a max-pool."""

import torch
from torch import Tensor

from xaiwsol.attribution.program import Step

_ROUNDINGS = 8  # values this many roundings apart are equal


class MaxPoolRule:
    """Gives each window's change to the input that explains it, so that the sum is kept.

    That is the image's maximum, unless the output fell and the baseline's maximum lies elsewhere.
    """

    def __init__(self, step: Step, baseline: Tensor) -> None:
        name = step.name.removesuffix("_with_indices")
        self._pool = getattr(torch.ops.aten, name if "adaptive" in name else f"{name}_with_indices")
        self._arguments = step.arguments
        self._axis = -int(name[-2])  # as in "2d"
        flat = baseline.flatten(self._axis)
        self.is_plain = bool((flat == flat[..., :1]).all())  # the rule is then the gradient
        if not self.is_plain:
            self._baseline = _with_exact_ties(flat)
            self._before, self._old_place = self._maxima(self._baseline.reshape(baseline.shape))

    def _maxima(self, tensor: Tensor) -> list[Tensor]:
        """Each window's maximum, and its place."""
        outputs = self._pool(**self._arguments | {"self": tensor})
        return [output.flatten(self._axis) for output in outputs]

    def multipliers(self, image: Tensor, gradient: Tensor) -> Tensor:
        after, place = self._maxima(image)
        flat = image.flatten(self._axis)
        before = self._before
        moved = (after < before) & (self._baseline.expand_as(flat).gather(-1, place) < before)
        place = torch.where(moved, self._old_place, place)
        change = flat - self._baseline
        cause = change.gather(-1, place)
        shares = torch.where(cause == 0, 1, (after - before) / cause) * gradient.flatten(self._axis)
        return change.zero_().scatter_add_(-1, place, shares).view_as(image)


def _with_exact_ties(rows: Tensor) -> Tensor:
    """Each row with the values that differ only by rounding made equal.

    A baseline is flat away from its borders, but kernels round its places differently, by batch
    size and processor. That must not choose the place that gets a window's change.
    """
    ordered, order = rows.contiguous().sort()
    size = ordered[..., [0, -1]].abs().flatten(1).amax(1).view(-1, *[1] * (rows.ndim - 1))
    noise = _ROUNDINGS * torch.finfo(rows.dtype).eps * size
    starts = ordered.diff(prepend=ordered[..., :1] - torch.inf) > noise
    lowest = ordered.masked_fill_(~starts, -torch.inf).cummax(-1).values
    return torch.empty_like(rows).scatter_(-1, order, lowest)
