"""What a user says about the model to use."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ModelChoice:
    spec: str
    weights: Path | None = None
    classes: Path | None = None
    input_size: tuple[int, int] | None = None  # height, width
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()

    @property
    def short_name(self) -> str:
        """The default name of its runs."""
        path = Path(self.weights or self.spec.rpartition(":")[2]).resolve()
        if path.name.startswith("epoch-"):
            return f"{path.parent.name}-{path.stem}"
        return path.stem if self.weights and path.is_file() else path.name
