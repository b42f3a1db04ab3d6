"""Figures as PNG, PDF or SVG, and sheets of captioned pictures."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from xaiwsol.files import atomic
from xaiwsol.messages import printable
from xaiwsol.report.tiles import Key
from xaiwsol.runs.views import SIDE

# In inches.
_CELL, _GAP, _LINE, _LETTER, _KEY = 1.6, 0.08, 0.135, 0.062, 2.4
_MOST_LINES = 3  # to which one line of a caption is wrapped


class Picture(Figure):
    """A figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()


@contextmanager
def figure(path: Path | None, width: float, height: float, **options: Any) -> Iterator[Picture]:
    """A figure that is saved to any `path` when the block ends. A `$` in a name stays text."""
    style = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9, "pdf.fonttype": 42}
    with matplotlib.rc_context(style):  # type: ignore[arg-type]
        yield (canvas := Picture((width, height), SIDE / _CELL, **options))
        if path:
            # By the software's name, `check_outputs` tells an earlier figure from a photo.
            png: Any = {"metadata": {"Software": "xaiwsol, with Matplotlib"}}
            png["pil_kwargs"] = {"compress_level": 1}
            with atomic(path) as temporary:
                canvas.savefig(temporary, **png if path.suffix.lower() == ".png" else {})


class Tile(NamedTuple):
    picture: Image.Image | None
    title: str = ""
    caption: str = ""


def _wrapped(text: str, inches: float, most: int = _MOST_LINES) -> list[str]:
    """A line that is too long loses its middle, as names differ at their ends."""
    width, lines = int(inches / _LETTER), []
    for line in printable(text).splitlines():
        keep = (most * width - width // 2) // 2
        lines += textwrap.wrap(
            line if len(line) <= 2 * keep else f"{line[:keep]}…{line[-keep:]}", width
        )
    return lines


def draw_sheet(
    rows: Sequence[Sequence[Tile]],
    keys: Sequence[Key],
    path: Path | None,
    title: str = "",
    note: str = "",
) -> Picture:
    """All on one axes in inches, as an axes for each picture would take ten times as long."""
    width = max(max(map(len, rows), default=0) * (_CELL + _GAP), len(keys) * (_KEY + 0.4), 4) + _GAP
    texts: list[tuple[float, float, list[str], str]] = []
    pictures: list[tuple[Image.Image, float, float]] = []

    def add_lines(
        blocks: Sequence[list[str]], lefts: Sequence[float], y: float, align: str
    ) -> float:
        texts.extend((x, y, lines, align) for x, lines in zip(lefts, blocks, strict=True) if lines)
        return y + _LINE * max(map(len, blocks))

    y = add_lines([_wrapped(title, width - 2 * _GAP)], [_GAP], _GAP, "left") + _GAP * bool(title)
    for row in rows:
        middles = [_GAP + _CELL / 2 + n * (_CELL + _GAP) for n in range(len(row))]
        y = add_lines([_wrapped(tile.title, _CELL) for tile in row], middles, y, "center")
        shown = [(t.picture, x, y) for t, x in zip(row, middles, strict=True) if t.picture]
        pictures += shown
        y += max((_inches(picture)[1] for picture, _, _ in shown), default=0) + 0.03
        y = add_lines([_wrapped(tile.caption, _CELL) for tile in row], middles, y, "center") + _GAP
    of_keys, y = y, y + (0.16 + _LINE + _GAP) * bool(keys)
    y = add_lines([_wrapped(note, width - 2 * _GAP, 20)], [_GAP], y, "left") + _GAP

    with figure(path, width, y) as canvas:
        axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(y, 0), autoscale_on=False)
        axes.set_axis_off()
        for picture, middle, top in pictures:
            across, down = _inches(picture)
            _show(axes, picture.convert("RGBA"), middle - across / 2, top, across, down)
        for x, top, lines, align in texts:
            axes.text(x, top, "\n".join(lines), ha=align, va="top", size=7.5)
        for number, key in enumerate(keys):
            _draw_key(axes, key, _GAP + number * (_KEY + 0.4), of_keys)
    return canvas


def _inches(picture: Image.Image) -> tuple[float, float]:
    return _CELL * picture.width / max(picture.size), _CELL * picture.height / max(picture.size)


def _show(axes: Axes, pixels: Any, left: float, top: float, across: float, down: float) -> None:
    extent = left, left + across, top + down, top
    axes.imshow(np.asarray(pixels), extent=extent, aspect="auto", interpolation="none")


def _draw_key(axes: Axes, key: Key, left: float, top: float) -> None:
    colours = matplotlib.colormaps[key.colours](np.linspace(0, 1, 256)[None], bytes=True)
    _show(axes, colours, left, top, _KEY, 0.13)
    for share, word in zip(np.linspace(0, 1, len(key.words)), key.words, strict=True):
        align = {0: "left", 1: "right"}.get(share, "center")
        axes.text(left + share * _KEY, top + 0.16, word, ha=align, va="top", size=7.5)
