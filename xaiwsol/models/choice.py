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
    tones: tuple[float, float] | None = None  # the values of black and white

    @property
    def weights_source(self) -> tuple[Path, str] | None:
        """The file or folder of `weights`, and the part of it that `FILE:PART` names, or ""."""
        if not self.weights:
            return None
        file, _, part = self.weights.name.rpartition(":")
        if file and not self.weights.exists() and self.weights.with_name(file).is_file():
            return self.weights.with_name(file), part
        return self.weights, ""

    @property
    def short_name(self) -> str:
        """The default name of its runs."""
        path, part = self.weights_source or (Path(self.spec.rpartition(":")[2]), "")
        path = path.resolve()
        if path.name.startswith("epoch-"):
            name = f"{path.parent.name}-{path.stem}"
        else:
            name = path.stem if self.weights and path.is_file() else path.name
        return f"{name}-{part}" if part else name
