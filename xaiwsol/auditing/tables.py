"""An audit as records and as tables."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from xaiwsol.auditing.audit import Audit
from xaiwsol.auditing.findings import LEAST_PHOTOS, SIGNS, Finding
from xaiwsol.errors import some
from xaiwsol.report.notes import shown_id
from xaiwsol.report.records import Record
from xaiwsol.report.table import Styled, Table

_LISTED = 20  # classes beyond the suspects, and confusions


def audit_records(audit: Audit) -> list[Record]:
    return [_record(audit, finding) for finding in audit.findings]


def _record(audit: Audit, finding: Finding) -> Record:
    samples, covered = finding.tally.samples, audit.covered.get(finding.name)
    record: Record = {"class": finding.name, "suspect": finding.is_suspect}
    record |= {"judged": finding.is_judged, "photos": len(samples)}
    keys = "score", "sign", "where", "x", "y", "evidence", "others_evidence"
    values: Sequence[object] = [None] * len(keys)
    if finding.is_judged:
        own = float(np.mean(finding.tally.maps, 0)[finding.region].mean())
        others = own - float(finding.excess[finding.region].mean())
        values = finding.score, finding.sign, finding.where, *finding.centre, own, others
    record |= dict(zip(keys, values, strict=True))
    record |= {sign: finding.strengths.get(sign) for sign in SIGNS}
    record["confirmed"] = covered and covered.is_confirmed
    record |= {f"p_{k}": covered and getattr(covered, k) for k in ("intact", "here", "elsewhere")}
    judged = {s.image: audit.mistakes[s.key] for s in samples if s.key in audit.mistakes}
    wrong = {image: mistake for image, mistake in sorted(judged.items()) if mistake}
    record["accuracy"] = 100 - 100 * len(wrong) / len(judged) if judged else None
    return record | {"confusions": dict(Counter(wrong.values()).most_common()), "wrong": wrong}


def verdict(record: Record) -> str:
    text = f"{record['class']} ({record['where']}): {SIGNS[record['sign']]}."
    if record["sign"] != "off_object":
        own, others = record["evidence"], record["others_evidence"]
        text += f" Its maps have {own:.2f} there, and other classes' {others:.2f}."
    if record["confirmed"] is None:
        return text
    return text + (
        f" Covering {'confirms' if record['confirmed'] else 'does not show'} that the model relies "
        f"on it: p = {record['p_intact']:.3f} becomes {record['p_here']:.3f}, and with the cover "
        f"elsewhere {record['p_elsewhere']:.3f}."
    )


def headline(records: Sequence[Record]) -> str:
    judged, suspects = (sum(record[key] for record in records) for key in ("judged", "suspect"))
    if not judged:
        return f"Nothing is judged: that needs two classes of {LEAST_PHOTOS} photos or more"
    if not suspects:
        return f"Nothing stands out among {judged:,} classes"
    return f"{suspects:,} of {judged:,} classes {'stands' if suspects == 1 else 'stand'} out"


def audit_tables(audit: Audit, records: Sequence[Record]) -> list[Table]:
    judged, suspects = ([r for r in records if r[key]] for key in ("judged", "suspect"))
    shown = judged[: len(suspects) + _LISTED]
    has_accuracy = any(record["accuracy"] is not None for record in records)
    rows = []
    for r in shown:
        cells: list[Styled | str] = [Styled(r["class"], "loss" if r["suspect"] else "plain")]
        cells += [r[key].replace("_", " ") * r["suspect"] for key in ("sign", "where")]
        cells += [f"{r['photos']:,}", f"{r['score']:z.2f}"]
        rows.append(
            cells + ["–" if r["accuracy"] is None else f"{r['accuracy']:.1f}"] * has_accuracy
        )
    notes = [*map(verdict, suspects[:_LISTED])]
    notes.append(f"A class is suspect from a score of 1. Photos are grouped by {audit.grouping}.")
    if more := len(judged) - len(shown):
        notes.append(f"{more:,} more classes score lower; JSON and CSV list all.")
    if small := [r["class"] for r in records if r["photos"] < LEAST_PHOTOS]:
        notes.append(f"Not judged, with fewer than {LEAST_PHOTOS} photos: {some(small, 10)}.")
    header = ["class", "sign", "where", "photos", "score", *["accuracy"] * has_accuracy]
    title = f"{audit.viewer.run.name}: {headline(records)}"
    return [Table(title, header, rows, [*notes, *audit.notes], labels=3), *_confusions(records)]


def _confusions(records: Sequence[Record]) -> list[Table]:
    pairs = [(r, name, count) for r in records for name, count in r["confusions"].items()]
    rows = []
    for record, name, count in sorted(pairs, key=lambda pair: -pair[2])[:_LISTED]:
        images = [shown_id(image) for image, wrong in record["wrong"].items() if wrong == name]
        rows.append([record["class"], name, some(images, 1), f"{count:,}"])
    title = f"{sum(count for *_, count in pairs):,} wrong predictions"
    notes = [f"The commonest {_LISTED} confusions; JSON lists all."] * (len(pairs) > _LISTED)
    return [Table(title, ["class", "taken for", "in", "photos"], rows, notes, labels=3)] * bool(
        rows
    )
