"""What a run is: all that decides its maps or their meaning, and where it came from."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import FRAME
from xaiwsol.evaluation.frame import Frame, Normalize

# Runs of 0.2.0 lack these, and there None means unknown.
_UNRECORDED = "network", "activation", "imports"
COMPUTING = "network", "weights", "preprocessing", "tree"
_OF_THE_MODEL = *COMPUTING, "classes", "target"
SOURCES = "model_spec", "weights_file", "tree_file", "method_specs", "code_times", "prompt"


@dataclass(frozen=True)
class Identity:
    """Maps may share a run only if they agree in all of this. None means that it does not apply."""

    frame: int = FRAME
    normalize: Normalize = "minmax"
    method: str | None = None
    revision: int = 1  # of a built-in method; raised when its maps change
    code: str | None = None  # a hash of a plug-in's file
    imports: str | None = None  # a hash of the user's other files that it imports
    parameters: Mapping[str, Any] | None = None  # those that are not at their defaults
    layer: str | None = None
    activation: str | None = None  # a hash of the operations up to the layer
    network: str | None = None  # a hash of the operations up to the logits
    weights: str | None = None
    preprocessing: Mapping[str, Any] | None = None
    classes: str | None = None  # a hash of their names
    target: int | str | None = None  # "predicted", "label", a number, or "class NAME"
    tree: str | None = None
    imported: bool = False
    predictions: int | None = None  # a checksum of an import's
    photos: Mapping[str, int] = field(default_factory=dict)  # the checksums of a few, by id

    @property
    def framing(self) -> Frame:
        return Frame(self.frame, self.normalize, keeps_zero=self.method != "center")

    def differences(self, other: "Identity") -> list[str]:
        """The names of the fields that are known to differ."""
        names = []
        for name, value in vars(self).items():
            others = getattr(other, name)
            unknown = name in _UNRECORDED and None in (value, others)
            if self.other_photos(other) if name == "photos" else value != others and not unknown:
                names.append(name)
        return names

    def other_photos(self, other: "Identity") -> list[str]:
        """The ids that name another file in each of the two."""
        return [image for image, crc in self.photos.items() if other.photos.get(image, crc) != crc]

    def model_differences(self, other: "Identity") -> list[str]:
        if not (self.weights and other.weights):
            return []
        return [name for name in self.differences(other) if name in _OF_THE_MODEL]

    def computes_otherwise(self, other: "Identity") -> list[str]:
        """The fields that give the two models other outputs for the same photo."""
        return [name for name in self.model_differences(other) if name in COMPUTING]

    def joined(self, other: "Identity") -> "Identity":
        """This identity, with what only the other knows. The two must not differ."""
        known = {name: getattr(self, name) or getattr(other, name) for name in _UNRECORDED}
        return replace(self, **known, photos={**other.photos, **self.photos})


@dataclass(frozen=True)
class Origin:
    """What is good to know of a run, and decides nothing."""

    xaiwsol: str | None = None  # the version
    dataset: str | None = None
    model: str | None = None
    module: str | None = None  # the layer's
    target: str | None = None  # the name of a fixed class
    checks: Mapping[str, Any] | None = None  # of `attribute --check` in 0.2.0
    # Paths on the machine that made it.
    images: str | None = None
    maps: str | None = None
    inputs: list[str] | None = None  # the other files and folders that were read
    # For `runs/recorded.py`.
    model_spec: str | None = None
    weights_file: str | None = None
    prompt: str | None = None  # a zero-shot model's
    tree_file: str | None = None
    method_specs: list[str] | None = None
    code_times: Mapping[str, int] | None = None

    def joined(self, other: "Origin") -> "Origin":
        inputs = sorted({*(self.inputs or ()), *(other.inputs or ())})
        newer = {name: getattr(other, name) for name in SOURCES} if other.model_spec else {}
        return replace(self, checks=self.checks or other.checks, inputs=inputs or None, **newer)


def as_record(value: Identity | Origin) -> dict[str, Any]:
    """For JSON, without the fields that do not apply."""
    return {key: item for key, item in vars(value).items() if item not in (None, {})}


def from_record(kind: Any, record: Mapping[str, Any]) -> Any:
    """A dataclass of that kind. Keys that a later release has added are passed over."""
    return kind(**{f.name: record[f.name] for f in fields(kind) if f.name in record})


def classes_hash(classes: Classes) -> str:
    return hashlib.sha256(json.dumps(classes.names).encode()).hexdigest()[:24]
