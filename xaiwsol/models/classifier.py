"""A network together with what it takes to use it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from xaiwsol.arguments import LONGEST_SIDE
from xaiwsol.data import images
from xaiwsol.data.classes import Classes
from xaiwsol.data.tones import Tones
from xaiwsol.errors import InputError, UsageError


def check_input_size(size: Sequence[int]) -> None:
    if not all(0 < side <= LONGEST_SIDE for side in size):
        raise UsageError(
            f"The model's input would be {'×'.join(map(str, reversed(size)))} pixels, and the "
            f"limit for a side is 1 to {LONGEST_SIDE:,}. Resize it."
        )


@dataclass(frozen=True)
class Preprocessing:
    size: tuple[int, int]  # height, width
    mean: tuple[float, ...]
    std: tuple[float, ...]
    tones: Tones | None = None  # for photos that do not tell their range

    @classmethod
    def from_timm(cls, config: Mapping[str, Any]) -> "Preprocessing":
        _, height, width = config["input_size"]
        return cls((height, width), tuple(config["mean"]), tuple(config["std"]))

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Preprocessing":
        tones = tuple(record["tones"]) if "tones" in record else None
        return cls(tuple(record["size"]), tuple(record["mean"]), tuple(record["std"]), tones)

    def record(self) -> dict[str, list[float]]:
        return {name: list(values) for name, values in vars(self).items() if values}

    def load(self, source: bytes | Path, name: object = None) -> Image.Image:
        return images.decode(source, name or source, self.tones)

    def pixels(self, photo: Image.Image) -> np.ndarray:
        """An RGB photo at the input's size: height × width × channels."""
        return np.atleast_3d(
            images.resized(photo.convert("L") if len(self.mean) == 1 else photo, *self.size)
        )

    def blank(self, count: int = 1) -> Tensor:
        return torch.zeros(count, len(self.mean), *self.size)

    def normalized(self, pixels: Tensor) -> Tensor:
        """A batch of 8-bit photos, channels last, as the network's input."""
        mean, std = (torch.tensor(values, device=pixels.device) for values in (self.mean, self.std))
        return pixels.float().div_(255).sub_(mean).div_(std).permute(0, 3, 1, 2)

    def batch(self, pixels: Sequence[np.ndarray], device: torch.device | str = "cpu") -> Tensor:
        return self.normalized(torch.from_numpy(np.stack(pixels)).to(device))

    def input(self, photo: Image.Image) -> np.ndarray:
        """One RGB photo as the network's input: channels × height × width."""
        return self.batch([self.pixels(photo)])[0].contiguous().numpy()

    def __str__(self) -> str:
        return (
            f"resized whole to {self.size[1]}×{self.size[0]}, mean {self.mean}, deviation "
            f"{self.std}"
        ) + (f", with tones from {self.tones[0]:g} to {self.tones[1]:g}" if self.tones else "")


@dataclass(frozen=True)
class Classifier:
    name: str
    module: nn.Module
    preprocessing: Preprocessing
    classes: Classes
    architecture: str  # the spec that builds the network
    tree: Path | None = None
    assumed_preprocessing: bool = False
    notes: tuple[str, ...] = ()  # what a user should know of how it was loaded
    # For weights that are computed at loading, a hash of what they are computed from.
    derived: Mapping[str, bytes] = field(default_factory=dict)

    def summary(self, device: torch.device) -> str:
        text = f"{self.name}, {len(self.classes):,} classes, on {device}."
        assumed = " The model does not state these, so they are ImageNet's: check --mean and --std."
        return f"{text} Photos are {self.preprocessing}.{assumed * self.assumed_preprocessing}"

    def class_of_label(self, label: str) -> int:
        try:
            return self.classes.index(label)
        except InputError as error:
            raise InputError(
                f"A label does not fit {self.name}. {error} Map the labels with --labels, or name "
                "the model's classes with --classes."
            ) from None

    def weights_hash(self) -> str:
        digest = hashlib.sha256()
        for name, tensor in self.module.state_dict().items():
            content = tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy()
            digest.update(self.derived.get(name, content))
        return digest.hexdigest()
