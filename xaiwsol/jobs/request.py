"""What `attribute` is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from xaiwsol.attribution.baselines import BASELINES


@dataclass(frozen=True)
class Request:
    images: Path
    annotations: Path | None
    model: str
    methods: tuple[str, ...] = ()
    layers: tuple[str, ...] = ()
    target: str = "predicted"
    tree: Path | None = None
    like: str | None = None
    name: str | None = None
    limit: int | None = None
    device: str | None = None
    batch_size: int | None = None
    shard: tuple[int, int] = (0, 1)
    overwrite: bool = False

    @property
    def model_methods(self) -> list[str]:
        return [method for method in self.methods if method not in BASELINES]

    @property
    def run_name(self) -> str:
        if self.name is not None:
            return self.name
        path = Path(self.model).resolve()
        return f"{path.parent.name}-{path.stem}" if path.name.startswith("epoch-") else path.name
