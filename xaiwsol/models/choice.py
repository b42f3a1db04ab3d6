"""What a user says about the model to use."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xaiwsol import arguments
from xaiwsol.errors import UsageError
from xaiwsol.plugins import LIVE, code_file

DEFAULT_MODEL = "resnet50.tv_in1k"
DEFAULT_PROMPT = "a photo of a {}."
HUB = "hf:"


@dataclass(frozen=True)
class ModelChoice:
    spec: str
    weights: Path | None = None
    classes: Path | tuple[str, ...] | None = None
    input_size: tuple[int, int] | None = None  # height, width
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    tones: tuple[float, float] | None = None  # the values of black and white
    module: Any = None  # a live one, which `spec` only names
    prompt: str | None = None  # for a zero-shot model

    @classmethod
    def of(
        cls,
        model: Any,
        weights: Any,
        classes: Any,
        prompt: str | None,
        size: Any,
        mean: Any,
        std: Any,
        tones: Any,
    ) -> "ModelChoice":
        """From the model's options, as the command line or a caller gives them."""
        is_spec = isinstance(model, str | os.PathLike)
        if not is_spec and not hasattr(model, "state_dict"):
            raise UsageError(f"A model is a torch module or a spec, not {type(model).__name__}.")
        if min(deviations := arguments.numbers("--std", std), default=1) <= 0:
            raise UsageError("--std takes numbers above 0.")
        if prompt is not None and prompt.count("{}") != 1:
            raise UsageError(f"--prompt needs one {{}} for the class, as in '{DEFAULT_PROMPT}'")
        if isinstance(classes, str | os.PathLike) and _is_list(str(classes)):
            classes = arguments.listed(str(classes))
        is_file = classes is None or isinstance(classes, str | os.PathLike)
        if is_spec and str(model).startswith(HUB) and _is_hub_folder(str(model)[len(HUB) :]):
            model = str(model)[len(HUB) :]
        return cls(
            str(model) if is_spec else f"{LIVE}{type(model).__name__}",
            arguments.path(weights),
            arguments.existing(classes, "file") if is_file else tuple(map(str, classes)),
            arguments.input_size(size),
            arguments.numbers("--mean", mean),
            deviations,
            arguments.tones(tones),
            None if is_spec else model,
            prompt,
        )

    @property
    def files(self) -> list[Path | None]:
        """Those that it reads, which no output may replace."""
        weights, _ = self.weights_source or (None, "")
        classes = self.classes if isinstance(self.classes, Path) else None
        folder = Path(self.spec) if _is_hub_folder(self.spec) else None
        return [code_file(self.spec), weights, classes, folder]

    @property
    def hub_source(self) -> str | None:
        """The name or folder of a transformers model."""
        is_one = self.spec.startswith(HUB) or _is_hub_folder(self.spec)
        return self.spec.removeprefix(HUB) if is_one else None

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


def _is_hub_folder(spec: str) -> bool:
    return Path(spec, "config.json").is_file() and not Path(spec, "model.json").exists()


def _is_list(classes: str) -> bool:
    """Whether it is `cat,dog`, and not a file's name."""
    looks_like_file = re.search(r"[/\\]|\.[a-z]{3,4}$", classes)
    return "," in classes and not looks_like_file and not os.path.exists(classes)  # noqa: PTH110


def named_model(model: Any, *options: Any) -> ModelChoice | None:
    """`ModelChoice.of`, where a command has no model by default."""
    if model is None and any(map(arguments.listed, options)):
        raise UsageError("--weights and the other options of a model need --model.")
    return None if model is None else ModelChoice.of(model, *options)
