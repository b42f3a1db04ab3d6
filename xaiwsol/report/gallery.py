"""Sheets of several runs' heatmaps on several photos."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from xaiwsol.data.ids import stem
from xaiwsol.errors import some
from xaiwsol.evaluation.metrics.pointing import Pointing
from xaiwsol.report import cells
from xaiwsol.report.figures import Picture, Tile, draw_sheet
from xaiwsol.report.notes import shown_id
from xaiwsol.report.tiles import TRUTH_NOTE, heats, picture_of
from xaiwsol.runs.comparison import Line
from xaiwsol.runs.verdicts import VERDICTS, Judged
from xaiwsol.runs.views import View

_SCALES = "Each map is scaled to its own range."
_ID_LETTERS = 25


def caption_of(view: View, with_explained: bool = True) -> str:
    is_same = with_explained and list(view.true) == [view.explained]
    lines = [
        f"explained: {view.explained}" * bool(with_explained and view.explained),
        f"true: {'the same' if is_same else some(view.true)}" * bool(view.true),
    ]
    if view.wrong_prediction and not (with_explained and view.wrong_prediction == view.explained):
        lines.append(f"predicted: {view.wrong_prediction}")
    return "\n".join(filter(None, [*lines, "(no photo)" * (not view.photo)]))


def short_id(view: View) -> str:
    """Without its folders and extension, where it would take two lines."""
    image = shown_id(view.sample.image)
    return image if len(image) <= _ID_LETTERS else stem(image)


def sample_score(line: Line, judged: Judged, row: int) -> str:
    if judged.verdicts is not None:
        return f"{verdict_text(judged.verdicts[row])}, IoU {judged.values[row]} %"
    if isinstance(line.metric, Pointing):
        return "hit" if judged.values[row] else "miss"
    return f"{line.metric.title} {cells.number(judged.values[row], line.metric, 1)}"


def verdict_text(verdict: int) -> str:
    return VERDICTS.get(verdict, "wrong class").replace("_", " ")


def draw_maps(
    columns: Mapping[str, Sequence[View | None]],
    path: Path | None,
    scores: Sequence[str] = (),
    note: str = "",
) -> Picture:
    """A row for each photo, and a column for each run. `scores` are the first run's."""
    shown = {name: [view for view in views if view] for name, views in columns.items()}
    of_run = {name: heats([view.raw for view in views]) for name, views in shown.items()}
    keys = list(dict.fromkeys(heat.key for of_views in of_run.values() for heat in of_views))
    remaining, rows = {name: iter(of_views) for name, of_views in of_run.items()}, []
    for number, views in enumerate(zip(*columns.values(), strict=True)):
        first = next(filter(None, views))
        is_shared = len({view.explained for view in views if view} - {None}) < 2
        explained = next((view.explained for view in views if view and view.explained), None)
        lines = [
            short_id(first),
            caption_of(first._replace(explained=explained), is_shared),
        ]
        row = [Tile(picture_of(first, None), "", "\n".join(filter(None, lines)))]
        for name, view in zip(columns, views, strict=True):
            picture = picture_of(view, next(remaining[name])) if view else None
            own = (
                f"explained: {view.explained}" if view and view.explained and not is_shared else ""
            )
            score = scores[number] if scores and len(row) == 1 else ""
            caption = "\n".join(filter(None, [own, score])) if view else "no map"
            row.append(Tile(picture, name * (not number), caption))
        rows.append(row)
    has_truth = any(view.sample.size for views in shown.values() for view in views)
    notes = _SCALES, TRUTH_NOTE * has_truth, note
    return draw_sheet(rows, keys, path, note=" ".join(filter(None, notes)))
