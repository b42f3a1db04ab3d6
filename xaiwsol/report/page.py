"""The report as one HTML file that needs no network."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image, ImageDraw

from xaiwsol import __version__
from xaiwsol.report.comparison import dataset_tables, report_tables
from xaiwsol.report.gallery import View
from xaiwsol.report.pictures import FOUND, TRUTH, blended
from xaiwsol.report.sheet import Line, Sheet
from xaiwsol.store.identity import as_record

_THUMBNAIL = 176
_PRIVATE = "images", "maps", "inputs", "photos"  # a published page must not tell the author's paths


@dataclass(frozen=True)
class Example:
    image: str
    verdict: str
    iou: int
    view: View


@dataclass(frozen=True)
class Gallery:
    run: str
    tau: float
    shares: dict[str, float]
    examples: Sequence[Example] = ()
    absent: str | None = None  # why there are no pictures


def _thumbnail(view: View) -> str:
    pixels = (255 * blended(view.photo, view.heatmap)).astype(np.uint8)
    picture, scale = (
        Image.fromarray(pixels).resize((_THUMBNAIL, _THUMBNAIL)),
        _THUMBNAIL / len(pixels),
    )
    for box, colour in (*((box, TRUTH) for box in view.truth), (view.box, FOUND)):
        ImageDraw.Draw(picture).rectangle(
            [corner * scale for corner in box], outline=colour, width=2
        )
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def render_page(
    sheet: Sheet,
    by_dataset: bool,
    counts: Sequence[tuple[Line, np.ndarray]],
    galleries: Sequence[Gallery],
) -> str:
    explorers = [
        {
            "title": (
                f"{first.variant.definition.title}, {first.dataset} ({first.score.images:,} images)"
            ),
            "deltas": first.variant.deltas,
            "images": first.score.images,
            "runs": [
                {
                    "name": f"({line.name})" if line.is_trivial else line.name,
                    "trivial": line.is_trivial,
                    "hits": hits[1:].tolist(),
                }
                for line, hits in counts
                if line.block == first.block
            ],
        }
        for first, *_ in sheet.blocks()
        if first.score.deltas
    ]
    made = {
        line.name: {
            key: value
            for key, value in (
                as_record(line.result.identity) | as_record(line.result.origin)
            ).items()
            if key not in _PRIVATE
        }
        for line in sheet.lines
    }
    environment = Environment(
        loader=PackageLoader("xaiwsol.report"), autoescape=True, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["thumbnail"] = _thumbnail
    tables = dataset_tables(sheet) if by_dataset else report_tables(sheet)
    return environment.get_template("page.html").render(
        tables=tables, explorers=explorers, galleries=galleries, made=made, version=__version__
    )
