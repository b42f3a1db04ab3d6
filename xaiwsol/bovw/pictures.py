"""The pictures of `bovw-visualize`. Pillow composes those that come by the thousand."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from xaiwsol.bovw.bias import Tally
from xaiwsol.bovw.explain import Evidence
from xaiwsol.bovw.words import Words
from xaiwsol.files import atomic

_PANEL, _GAP, _LINE = 280, 8, 20
_RED, _BLUE, _BLACK = (200, 0, 0), (0, 60, 220), (0, 0, 0)
_WORDS, _PATCHES, _PATCH = 8, 8, 32
_LEGEND = (
    "The upper quartile of the words.\nDarker: more important.\nRed: for the class. Blue: against."
)


@cache
def _font() -> ImageFont.FreeTypeFont:
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), 13)


def _canvas(width: int, height: int) -> Image.Image:
    return Image.new("RGB", (width, height), "#eeeeee")


def _save(canvas: Image.Image, texts: Sequence[tuple[int, int, str]], path: Path) -> None:
    pen = ImageDraw.Draw(canvas)
    for x, y, text in texts:
        pen.text((x, y), text, "black", _font())
    with atomic(path, sync=False) as temporary:
        canvas.save(temporary, compress_level=1)


def _coloured(evidence: Evidence, size: tuple[int, int]) -> Image.Image:
    """Darker is more important. For an SVM, red speaks for the class and blue against it."""
    layers = [(evidence.top, _BLACK)]
    if evidence.top_against is not None:
        wins = evidence.top >= evidence.top_against
        layers = [(evidence.top_against * ~wins, _BLUE), (evidence.top * wins, _RED)]
    canvas = Image.new("RGB", size, "white")
    for strength, colour in layers:
        opacity = (255 * (0.2 * (strength > 0) + 0.8 * strength.clip(0, 1))).astype(np.uint8)
        canvas.paste(colour, mask=Image.fromarray(opacity).resize(size, Image.Resampling.NEAREST))
    return canvas


def draw_evidence(
    photo: Image.Image,
    labels: Mapping[str, str],
    evidence: Mapping[str, Evidence],
    by_scale: Mapping[int, Mapping[str, Evidence]],
    path: Path,
) -> None:
    """The photo, and for each classifier its heatmap above its overlay and those of any scales."""
    scale = _PANEL / max(photo.size)
    photo = photo.resize((max(1, round(photo.width * scale)), max(1, round(photo.height * scale))))
    stride, step = _PANEL + _GAP, max(photo.height, 3 * _LINE) + _GAP
    lower = _LINE + _GAP + step
    canvas = _canvas(_GAP + stride * (len(evidence) + 1), lower + step * (1 + len(by_scale)))
    canvas.paste(photo, (_GAP, _LINE + _GAP))
    is_shared = len(set(labels.values())) == 1
    title = f"class: {next(iter(labels.values()))}" if is_shared else "each one's likeliest class"
    texts = [(_GAP, _GAP, title), (_GAP, lower, _LEGEND)]
    for row, side in enumerate(by_scale, 1):
        texts.append((_GAP, lower + row * step, f"Only the descriptors of {side}×{side} pixels."))
    for column, name in enumerate(evidence, 1):
        x = _GAP + stride * column
        heats = [_coloured(of_all[name], photo.size) for of_all in (evidence, *by_scale.values())]
        canvas.paste(heats[0], (x, _LINE + _GAP))
        for row, heat in enumerate(heats):
            canvas.paste(Image.blend(photo, heat, 0.6), (x, lower + row * step))
        subject = "confidence" if is_shared else labels[name][:16]
        texts.append((x, _GAP, f"{name}: {subject} {evidence[name].confidence:.3f}"))
    _save(canvas, texts, path)


class WordPatches:
    """The patches behind one class's most important words, from as many photos as there are."""

    def __init__(self, words: int) -> None:
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(words))  # by classifier
        self._counts = np.zeros(words)
        self._patches: dict[int, list[list[np.ndarray]]] = defaultdict(list)  # by word and photo

    def add(self, pixels: np.ndarray, words: Words, evidence: Mapping[str, Evidence]) -> None:
        self._counts += np.bincount(words.words, minlength=len(self._counts))
        for name in evidence:
            importances = evidence[name].importances
            self._sums[name] += np.bincount(words.words, importances, len(self._counts))
        for word in np.unique(words.words).tolist():
            if (photos := len(self._patches[word])) < _PATCHES:
                rows = np.flatnonzero(words.words == word)
                rows = np.random.default_rng(photos).permutation(rows)[: 1 if photos else _PATCHES]
                places = words.places.T[rows]
                patches = [pixels[y - r : y + r, x - r : x + r].copy() for y, x, r in places]
                self._patches[word].append(patches)

    def draw(self, label: str, path: Path) -> None:
        cell = _PATCH + 2
        caption = 40
        block = caption + _PATCHES * cell + 2 * _GAP
        canvas = _canvas(max(2, len(self._sums)) * block, 2 * _LINE + _GAP + _WORDS * cell + _GAP)
        title = f"{label}: the most important words, by their number, the greatest first"
        texts = [(_GAP, 4, title)]
        seen = np.flatnonzero(self._counts)
        for column, (name, sums) in enumerate(self._sums.items()):
            left = _GAP + column * block
            texts.append((left + caption, _LINE + 6, name))
            for row, word in enumerate(seen[np.argsort(-sums[seen] / self._counts[seen])][:_WORDS]):
                top = 2 * _LINE + _GAP + row * cell
                texts.append((left, top + 8, str(word)))
                first, *later = self._patches[word]
                for place, patch in enumerate([*(patch for (patch,) in later), *first][:_PATCHES]):
                    picture = Image.fromarray(patch).resize((_PATCH, _PATCH))
                    canvas.paste(picture, (left + caption + place * cell, top))
        _save(canvas, texts, path)


def draw_means(classifier: str, tallies: Mapping[str, Tally], path: Path) -> None:
    """Each class's mean heatmap, in a grid."""
    columns = min(len(tallies), max(5, math.ceil(math.sqrt(len(tallies)))))
    rows = math.ceil(len(tallies) / columns)
    side = 130
    top = _LINE + _GAP
    width, height = side + _GAP, side + _LINE + _GAP
    canvas = _canvas(_GAP + width * max(columns, 4), top + height * rows)
    texts = [(_GAP, 4, f"{classifier}: each class's mean heatmap. Darker: more important.")]
    for number, (label, tally) in enumerate(tallies.items()):
        x, y = _GAP + number % columns * width, top + number // columns * height
        shade = (255 - 255 * tally.total / max(tally.total.max(), 1e-30)).astype(np.uint8)
        canvas.paste(Image.fromarray(shade).resize((side, side)), (x, y + _LINE))
        texts.append((x, y + 2, label[:18]))
    _save(canvas, texts, path)
