"""The report as one HTML file that needs no network."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image, ImageDraw

from xaiwsol import __version__
from xaiwsol.evaluation.metrics import DeltaScore
from xaiwsol.report.comparison import Comparison, Line, tau_note, tau_text
from xaiwsol.report.differences import dataset_tables, report_tables
from xaiwsol.report.gallery import View
from xaiwsol.report.pictures import FOUND, TRUTH, blended
from xaiwsol.runs.identity import as_record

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
    absent: str | None = None  # why there are no pictures; it names folders, so not for the page


@dataclass(frozen=True)
class Counts:
    """A line at each δ from 1 to 100, from which the page scores any δ set."""

    line: Line
    scores: Sequence[DeltaScore]
    curves: np.ndarray  # the hits at each τ of the usual grid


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
    comparison: Comparison,
    by_dataset: bool,
    counts: Sequence[Counts],
    galleries: Sequence[Gallery],
) -> str:
    explorers = [
        {
            "title": f"{first.title}, {first.dataset} ({first.extent})",
            "notes": list(dict.fromkeys(map(tau_note, lines))),
            "deltas": first.variant.deltas,
            "images": first.score.images,
            "runs": [
                {
                    "name": f"({run.line.name})" if run.line.is_trivial else run.line.name,
                    "trivial": run.line.is_trivial,
                    "scores": [(part.hits, tau_text(part.tau)) for part in run.scores],
                    "curves": run.curves.tolist(),
                }
                for run in counts
                if run.line in (*lines, *comparison.trivial_for(first))
            ],
        }
        for lines in comparison.blocks()
        if (first := lines[0]).score.deltas
    ]
    made = {
        line.name: {
            key: value
            for key, value in (
                as_record(line.result.identity) | as_record(line.result.origin)
            ).items()
            if key not in _PRIVATE and value is not False
        }
        | ({"model": line.model} if line.model else {})
        for line in comparison.lines
    }
    environment = Environment(
        loader=PackageLoader("xaiwsol.report"), autoescape=True, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["thumbnail"] = _thumbnail
    tables = dataset_tables(comparison) if by_dataset else report_tables(comparison)
    return environment.get_template("page.html").render(
        tables=tables, explorers=explorers, galleries=galleries, made=made, version=__version__
    )
