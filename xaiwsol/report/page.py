"""The report as one HTML file that needs no network."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image, ImageDraw

from xaiwsol import __version__
from xaiwsol.report.markup import as_html
from xaiwsol.report.notes import shown_id, tau_note, tau_text
from xaiwsol.report.pictures import FOUND, TRUTH, blended
from xaiwsol.report.table import Table
from xaiwsol.runs.comparison import Comparison, Line
from xaiwsol.runs.examples import Counts, Gallery
from xaiwsol.runs.identity import SOURCES, as_record
from xaiwsol.runs.views import View

_THUMBNAIL = 176
# A published page must not tell the author's paths.
_PRIVATE = "images", "maps", "inputs", "photos", *SOURCES


def _thumbnail(view: View) -> str:
    pixels = (255 * blended(view.photo, view.heatmap)).astype(np.uint8)
    picture = Image.fromarray(pixels).resize((_THUMBNAIL, _THUMBNAIL))
    for box, colour in (*((box, TRUTH) for box in view.truth), (view.box, FOUND)):
        corners = [corner * _THUMBNAIL / len(pixels) for corner in box]
        ImageDraw.Draw(picture).rectangle(corners, outline=colour, width=2)
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _explorer(lines: Sequence[Line], counts: Sequence[Counts]) -> dict[str, Any]:
    first = lines[0]
    runs = [
        {
            "name": line.name,
            "trivial": line.is_trivial,
            "scores": [(part.hits, tau_text(part.tau)) for part in scores],
            "curves": curves.tolist(),
        }
        for line, scores, curves in counts
        if line in lines
    ]
    return {
        "title": f"{first.title}, {first.dataset} ({first.extent(first.score.images)})",
        "notes": list(dict.fromkeys(tau_note(line) for line in lines if not line.is_trivial)),
        "deltas": [part.delta for part in first.score.deltas],
        "images": first.score.images,
        "runs": runs,
    }


def _making(line: Line) -> dict[str, Any]:
    facts = as_record(line.result.identity) | as_record(line.result.origin) | {"model": line.model}
    return {
        k: v for k, v in facts.items() if k not in _PRIVATE and v is not None and v is not False
    }


def render_page(
    comparison: Comparison,
    tables: Sequence[Table],
    counts: Sequence[Counts],
    galleries: Sequence[Gallery],
) -> str:
    blocks = [lines for lines in comparison.blocks() if lines[0].score.deltas]
    loader = PackageLoader("xaiwsol.report")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"thumbnail": _thumbnail, "shown_id": shown_id}
    return environment.get_template("page.html").render(
        tables=as_html(tables, sortable=True),
        explorers=[_explorer([*b, *comparison.trivial_for(b[0])], counts) for b in blocks],
        galleries=galleries,
        made={line.name: _making(line) for line in comparison.lines},
        version=__version__,
    )
