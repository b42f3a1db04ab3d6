"""What `attribute` is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from xaiwsol.data.annotations.reading import Annotations
from xaiwsol.data.samples import FRAME
from xaiwsol.evaluation.baselines import TRIVIAL_METHODS
from xaiwsol.models.choice import ModelChoice
from xaiwsol.plugins import code_file
from xaiwsol.runs.outputs import annotation_files, model_files


@dataclass(frozen=True)
class Request:
    images: Path
    annotations: Annotations | None
    model: ModelChoice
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
    check: int | None = None
    frame: int = FRAME
    overwrite: bool = False

    @property
    def model_methods(self) -> list[str]:
        return [method for method in self.methods if method not in TRIVIAL_METHODS]

    @property
    def run_name(self) -> str:
        return self.model.short_name if self.name is None else self.name

    @property
    def inputs(self) -> list[Path | None]:
        """All that it reads but the photos."""
        code = map(code_file, self.methods)
        return [*annotation_files(self.annotations), *model_files(self.model), self.tree, *code]
