"""The pictures of an audit."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xaiwsol.auditing.audit import Audit, some_samples
from xaiwsol.auditing.findings import Finding
from xaiwsol.auditing.tables import headline, verdict
from xaiwsol.report import tiles
from xaiwsol.report.figures import Tile, draw_sheet
from xaiwsol.report.gallery import caption_of, short_id
from xaiwsol.report.records import Record
from xaiwsol.report.tiles import SIGNED, UNSIGNED, Heat
from xaiwsol.runs.views import View
from xaiwsol.threads import batched

_SUSPECTS, _CLEAREST, _CLASSES, _WRONG, _ACROSS = 10, 5, 120, 24, 8


def draw_audit(
    audit: Audit, records: Sequence[Record], suspects: Path, classes: Path, wrong: Path
) -> None:
    """All three are drawn each time, so that none is left from an earlier audit."""
    rows = [_suspect(audit, finding) for finding in audit.suspects[:_SUSPECTS]]
    notes = [verdict(record) for record in records[: len(rows)]]
    notes += ["Blue outline: the place. The photos have the most evidence there."] * bool(rows)
    title = headline(records) + _first(len(rows), len(audit.suspects))
    draw_sheet(rows, [UNSIGNED, SIGNED] * bool(rows), suspects, title, "\n".join(notes))

    means = [_mean_map(f, f"{f.name}\n{_standing(f)}") for f in audit.findings[:_CLASSES]]
    title = "Each class's mean map, the most suspect first" + _first(len(means), len(records))
    draw_sheet(list(batched(means, _ACROSS)), [UNSIGNED], classes, title)

    mistaken = [s for s in audit.viewer.samples if audit.mistakes.get(s.key)]
    views = audit.viewer.views(some_samples(mistaken, _WRONG))
    views = [view._replace(wrong_prediction=audit.mistakes[view.sample.key]) for view in views]
    pictures, keys_of_wrong = _pictures(sorted(views, key=lambda view: view.sample.key))
    title = f"{len(mistaken):,} wrong predictions" + _first(len(views), len(mistaken))
    title = title if audit.mistakes else "The predictions or the true classes are not known"
    draw_sheet(list(batched(pictures, _ACROSS)), keys_of_wrong, wrong, title)


def _first(shown: int, count: int) -> str:
    return f"; {shown} are shown" * (shown < count)


def _standing(finding: Finding) -> str:
    if not finding.is_judged:
        return f"not judged: {len(finding.tally.samples)} photos"
    return f"score {finding.score:z.2f}" + ", suspect" * finding.is_suspect


def _mean_map(finding: Finding, title: str) -> Tile:
    mean = Heat(np.mean(finding.tally.maps, 0))
    return Tile(tiles.overlay(tiles.backdrop(None), mean, is_opaque=True), title)


def _pictures(views: Sequence[View]) -> tuple[list[Tile], list[tiles.Key]]:
    heats = tiles.heats([view.raw for view in views])
    pictures = [
        Tile(tiles.picture_of(view, heat), "", f"{short_id(view)}\n{caption_of(view)}")
        for view, heat in zip(views, heats, strict=True)
    ]
    return pictures, [heat.key for heat in heats[:1]]


def _suspect(audit: Audit, finding: Finding) -> list[Tile]:
    tally = finding.tally
    there = np.stack(tally.maps)[:, finding.region].mean(1)
    clearest = [tally.samples[row] for row in np.argsort(-there, kind="stable")[:_CLEAREST]]
    excess = tiles.overlay(tiles.backdrop(None), tiles.signed_heat(finding.excess, 0.5), True)
    row = [
        Tile(tiles.backdrop(tally.mean_photo), f"{finding.name}: mean photo", _standing(finding)),
        _mean_map(finding, "mean map"),
        Tile(excess, "less other classes'"),
        *_pictures(audit.viewer.views(clearest))[0],
    ]
    for tile in row[:3]:
        if tile.picture:
            tiles.outline_region(tile.picture, finding.region, tiles.FOUND)
    return row
