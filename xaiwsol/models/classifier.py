"""A network together with what it takes to use it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from xaiwsol.errors import UsageError, some, unknown


@dataclass(frozen=True)
class Preprocessing:
    size: tuple[int, int]  # height, width
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def from_timm(cls, config: Mapping[str, Any]) -> "Preprocessing":
        _, height, width = config["input_size"]
        return cls((height, width), tuple(config["mean"]), tuple(config["std"]))

    def normalized(self, pixels: Tensor) -> Tensor:
        """A batch of 8-bit photos, channels last, as the network's input."""
        mean, std = (torch.tensor(values, device=pixels.device) for values in (self.mean, self.std))
        return pixels.float().div_(255).sub_(mean).div_(std).permute(0, 3, 1, 2)

    def __str__(self) -> str:
        return (
            f"resized whole to {self.size[1]}×{self.size[0]}, mean {self.mean}, deviation "
            f"{self.std}"
        )


@dataclass(frozen=True)
class Classifier:
    name: str
    module: nn.Module
    preprocessing: Preprocessing
    # Every name that each class goes by, the usual one first.
    classes: Sequence[Sequence[str]]

    def weights_hash(self) -> str:
        digest = hashlib.sha256()
        for tensor in self.module.state_dict().values():
            digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
        return digest.hexdigest()

    def class_index(self, name: str) -> int:
        if name.isdecimal() and int(name) < len(self.classes):
            return int(name)
        wanted = name.replace("_", " ").casefold()
        found = [
            index
            for index, names in enumerate(self.classes)
            if wanted in (known.replace("_", " ").casefold() for known in names)
        ]
        if not found:
            raise unknown("class", name, (names[0] for names in self.classes))
        if len(found) > 1:
            raise UsageError(f"'{name}' names the classes {some(found)}. Give its number.")
        return found[0]
