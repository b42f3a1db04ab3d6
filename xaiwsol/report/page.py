"""The report as one HTML file that needs no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader

from xaiwsol import __version__
from xaiwsol.evaluation.metrics.masks import precision_and_recall
from xaiwsol.evaluation.outcomes import TAU_STEP
from xaiwsol.report import cells
from xaiwsol.report.markup import as_html
from xaiwsol.report.notes import tau_note, tau_text
from xaiwsol.report.page_pictures import gallery_content
from xaiwsol.report.table import Table
from xaiwsol.report.tiles import UNSIGNED
from xaiwsol.runs.comparison import Comparison, Line
from xaiwsol.runs.examples import MOST_CURVES, every_delta, galleries, leading_first
from xaiwsol.runs.identity import SOURCES, as_record
from xaiwsol.runs.scorer import Scorer

# A published page must not tell the author's paths.
_PRIVATE = "images", "maps", "inputs", "photos", *(name for name in SOURCES if name != "prompt")


def _title(line: Line) -> str:
    return f"{line.title}, {line.dataset} ({line.extent(line.score.images)})"


def _result(comparison: Comparison, lines: Sequence[Line]) -> dict[str, str]:
    best = leading_first(lines, None)[0]
    unit = " %" * best.metric.is_percentage
    is_alone = len(lines) == 1
    rivals = [x for x in lines if x is not best and cells.value(x).text == cells.value(best).text]
    standing = "has" if is_alone else "ties for the best score," if rivals else "scores best,"
    texts = [f"{standing} {cells.value(best).text}{unit} [{cells.interval(best)}]."]
    if trivial := comparison.trivial_for(best):
        other = leading_first(trivial, None)[0]
        clearly = "clearly" if best.beats_trivial else "not clearly"
        texts.append(
            f"That is {clearly} better than every trivial baseline; the best of them, "
            f"{other.name.strip('()')}, has {cells.value(other).text}{unit}."
        )
    if best.difference and best.name != comparison.reference:
        holds = "holds up" if best.significant else "may be chance"
        difference = cells.difference(best, with_interval=True).text
        texts.append(f"Its difference from {comparison.reference}, {difference}, {holds}.")
    return {"title": _title(best), "run": best.name, "text": " ".join(texts)}


def _box_curves(scorer: Scorer, line: Line) -> dict[str, Any]:
    scores, curves = every_delta(scorer, line)
    return {
        "scores": [(part.hits, tau_text(part.tau)) for part in scores],
        "curves": curves.tolist(),
    }


def _mask_curve(_: Scorer, line: Line) -> dict[str, Any]:
    precision, recall = precision_and_recall(line.outcomes(), TAU_STEP)
    return {"points": np.c_[recall, precision].round(2).tolist()}


def _explorer(scorer: Scorer, comparison: Comparison, block: Sequence[Line]) -> dict[str, Any]:
    first, ordered = block[0], leading_first(block, comparison.reference)
    curves = _box_curves if first.score.deltas else _mask_curve
    lines = [*ordered[:MOST_CURVES], *comparison.trivial_for(first)]
    notes = list(dict.fromkeys(map(tau_note, block))) if first.score.deltas else []
    title = f"Precision and recall over all pixels, {first.dataset}"
    return {
        "title": _title(first) if first.score.deltas else title,
        "notes": notes,
        "left_out": [line.name for line in ordered[MOST_CURVES:]],
        "deltas": [part.delta for part in first.score.deltas],
        "images": first.score.images,
        "runs": [{"name": x.name, "trivial": x.is_trivial} | curves(scorer, x) for x in lines],
    }


def _making(line: Line) -> dict[str, Any]:
    facts = as_record(line.result.identity) | as_record(line.result.origin) | {"model": line.model}
    return {
        k: v for k, v in facts.items() if k not in _PRIVATE and v is not None and v is not False
    }


def render_page(
    scorer: Scorer, comparison: Comparison, tables: Sequence[Table], photos: Path | None
) -> str:
    blocks = comparison.blocks()
    of_masks = {b[0].result.cohort: b for b in reversed(blocks) if b[0].metric.needs == "masks"}
    curved = [block for block in blocks if block[0].score.deltas or block in of_masks.values()]
    environment = Environment(
        loader=PackageLoader("xaiwsol.report"), autoescape=True, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    key = matplotlib.colormaps[UNSIGNED.colours](np.linspace(0, 1, 9))
    return environment.get_template("page.html").render(
        results=[_result(comparison, block) for block in blocks],
        has_tau=any(line.tau_choice for line in comparison.lines),
        has_delta=any(line.score.deltas for line in comparison.lines),
        legend=cells.legend(comparison, tables),
        tables=as_html(tables, sortable=True),
        explorers=[_explorer(scorer, comparison, block) for block in curved],
        galleries=[
            {"title": _title(gallery.lines[0])} | gallery_content(gallery)
            for gallery in galleries(scorer, comparison, photos)
        ],
        key=", ".join(map(matplotlib.colors.to_hex, key)),
        made={line.name: _making(line) for line in comparison.lines},
        version=__version__,
    )
