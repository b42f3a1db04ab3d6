"""The settings of a training run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

MOMENTUM = 0.9
WEIGHT_DECAY = 5e-4
PAPERS_BATCH, PAPERS_RATE = 256, 0.001


class Regime(NamedTuple):
    """What no option sets. The defaults are the paper's."""

    frozen_norms: bool = False  # whether batch norms keep their statistics
    frozen_layers: int = 0  # the last of the layers 1 to 4 that is not trained
    least_crop: float = 0.08  # of the photo's area
    keeps_shape: bool = False  # whether crops are about the photo's shape, and not square
    decay: float = 1  # of the rate in an epoch, so that more epochs can follow


PAPERS_REGIME = Regime()
SMALL_SET = 20 * PAPERS_BATCH
FOR_SMALL_SETS = Regime(
    frozen_norms=True, frozen_layers=2, least_crop=0.35, keeps_shape=True, decay=0.8
)
_LEAST_RATE = 0.05  # of the first


@dataclass(frozen=True)
class Settings:
    epochs: int
    batch_size: int
    lr: float
    seed: int
    # Each weight moves in a straight line from its first value to its second.
    plain_weight: tuple[float, float]
    tree_weight: tuple[float, float]
    recipe: str = "nbdt"  # also for `plain`, which is nbdt with no weight on the tree
    parameters: Mapping[str, Any] = field(default_factory=dict)
    hold_out: float = 0
    regime: Regime = PAPERS_REGIME

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Settings":
        values: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
        return cls(**values | {"regime": Regime(**record.get("regime", {}))})

    def record(self) -> dict[str, Any]:
        return vars(self) | {"regime": self.regime._asdict()}

    def completed(self, images: int, is_trained: bool, recorded: "Settings | None") -> "Settings":
        """With the regime, and any batch size or rate of 0, as recorded or as suits the set."""
        if recorded:
            size, lr = self.batch_size or recorded.batch_size, self.lr or recorded.lr
            return replace(self, batch_size=size, lr=lr, regime=recorded.regime)
        size = self.batch_size or _usual_batch_size(images)
        regime = FOR_SMALL_SETS if is_trained and images < SMALL_SET else PAPERS_REGIME
        lr = self.lr or PAPERS_RATE * min(1, size / PAPERS_BATCH) ** 0.5
        return replace(self, batch_size=size, lr=lr, regime=regime)

    def rate(self, epochs_done: float) -> float:
        return self.lr * max(self.regime.decay**epochs_done, _LEAST_RATE)

    def weights(self, epochs_done: float) -> tuple[float, float]:
        """β and ω."""
        share = epochs_done / max(self.epochs, 1)
        beta, omega = (
            start + share * (end - start) for start, end in (self.plain_weight, self.tree_weight)
        )
        return beta, omega

    @property
    def is_constant(self) -> bool:
        return self.weights(0) == self.weights(self.epochs)


def _usual_batch_size(images: int) -> int:
    """The paper's, halved down to 16 while an epoch would have fewer than 20 steps."""
    size = PAPERS_BATCH
    while size > 16 and images < 20 * size:
        size //= 2
    return size
