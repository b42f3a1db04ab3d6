"""The settings of a training run."""

from dataclasses import dataclass

MOMENTUM = 0.9
WEIGHT_DECAY = 5e-4
PAPERS_BATCH = 256


@dataclass(frozen=True)
class Settings:
    epochs: int
    batch_size: int
    lr: float
    seed: int
    # Each weight moves in a straight line from its first value to its second.
    plain_weight: tuple[float, float]
    tree_weight: tuple[float, float]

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


def default_batch_size(images: int) -> int:
    """The paper's, halved down to 16 while an epoch would have fewer than 20 steps."""
    size = PAPERS_BATCH
    while size > 16 and images < 20 * size:
        size //= 2
    return size


def default_lr(batch_size: int) -> float:
    """The paper's at its batch, and smaller by the root of a smaller one."""
    return 0.001 * min(1, batch_size / PAPERS_BATCH) ** 0.5
