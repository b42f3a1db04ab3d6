"""A trained model, and its file: a NumPy archive of plain arrays and one JSON text."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from xaiwsol.bovw.classifiers import KINDS, Detector
from xaiwsol.bovw.presets import Preset
from xaiwsol.bovw.words import Vocabulary, check_size, histograms, scaled, working_copy
from xaiwsol.data import images
from xaiwsol.errors import InputError, check_version, unknown
from xaiwsol.files import atomic

FORMAT_VERSION = 1
_LEEWAY = 1.2


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Scale(NamedTuple):
    """The longest sides of the training photos. A word means something only at their scale."""

    least: int
    usual: int
    most: int

    @classmethod
    def of(cls, sides: np.ndarray, labels: np.ndarray) -> "Scale":
        low, high = np.quantile(sides, [0.1, 0.9]).tolist()
        usual = float(np.median([np.median(sides[labels == name]) for name in set(labels)]))
        return cls(round(low / _LEEWAY), round(usual), round(high * _LEEWAY))


@dataclass(frozen=True)
class Model:
    vocabulary: Vocabulary
    background: str | None
    detectors: Mapping[str, Mapping[str, Detector]]  # by class, then by classifier
    seed: int
    # Each photo's id with a hash of its content, so that it is known in any folder.
    training: Mapping[str, str]
    held_out: Mapping[str, str]
    scale: Scale | None  # unknown for a model of 0.2.0

    @cached_property
    def _own_photos(self) -> set[str]:
        return {*self.training.values(), *self.held_out.values()}

    def working_copy(self, content: bytes, name: object) -> Image.Image:
        """The photo at the training photos' scale. Those of the model's own set are at it."""
        preset = self.vocabulary.preset
        photo = images.decode(content, name, preset.tones)
        side = min(max(photo.size), preset.longest_side)
        odd = self.scale and not self.scale.least <= side <= self.scale.most
        if self.scale and odd and content_hash(content) not in self._own_photos:
            check_size(photo.size, preset, name)
            photo = scaled(photo, self.scale.usual)
        return working_copy(photo, preset, name)

    def classifiers(self, asked: Sequence[str] = ()) -> list[str]:
        """The asked classifiers, which the model must have, or else all that it has."""
        present = list(next(iter(self.detectors.values())))
        for name in asked:
            if name not in present:
                raise unknown("classifier", name, present)
        return list(asked) or present

    def confidences(self, classifier: str, counts: np.ndarray) -> np.ndarray:
        """From photos' word counts to photos × classes."""
        shares = histograms(counts)
        detectors = (of_class[classifier] for of_class in self.detectors.values())
        return np.stack([d.confidences(d.classifier.scores(shares)) for d in detectors], 1)

    def save(self, path: Path) -> None:
        arrays = {"vocabulary": self.vocabulary.centers}
        detectors: dict[str, dict[str, Any]] = {label: {} for label in self.detectors}
        for number, label in enumerate(self.detectors):
            for name, detector in self.detectors[label].items():
                detectors[label][name] = facts = dict(vars(detector))
                for field, array in vars(facts.pop("classifier")).items():
                    arrays[f"{number}/{name}/{field}"] = array
        card = {
            "format_version": FORMAT_VERSION,
            "preset": vars(self.vocabulary.preset),
            "background": self.background,
            "seed": self.seed,
            "detectors": detectors,
            "training": self.training,
            "held_out": self.held_out,
            "scale": self.scale,
        }
        arrays["card"] = np.frombuffer(json.dumps(card).encode(), np.uint8)
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> "Model":
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                card = json.loads(arrays["card"].tobytes())
                check_version(path, card["format_version"], FORMAT_VERSION)
                return cls._from_card(card, arrays)
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError):
            raise InputError(
                f"{path} is damaged, or is not a model that `bovw-train` wrote."
            ) from None

    @classmethod
    def _from_card(cls, card: Any, arrays: Mapping[str, np.ndarray]) -> "Model":
        detectors: dict[str, dict[str, Detector]] = {}
        for number, (label, by_classifier) in enumerate(card["detectors"].items()):
            detectors[label] = {}
            for name, facts in by_classifier.items():
                parts = (arrays[f"{number}/{name}/{field.name}"] for field in fields(KINDS[name]))
                detectors[label][name] = Detector(KINDS[name](*parts), **facts)
        preset: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in card["preset"].items()}
        vocabulary = Vocabulary(arrays["vocabulary"], Preset(**preset))
        scale = Scale(*card["scale"]) if card.get("scale") else None
        photos = card["training"], card["held_out"]
        return cls(vocabulary, card["background"], detectors, card["seed"], *photos, scale)
