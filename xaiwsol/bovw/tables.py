"""The tables of the BoVW commands."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from xaiwsol.auditing.findings import LEAST_PHOTOS, Finding
from xaiwsol.bovw.bias import BORDER, CORNER, Tally
from xaiwsol.bovw.model import Model
from xaiwsol.report.table import Styled, Table, Tone

Record = dict[str, Any]


def precision_table(model: Model, records: Sequence[Record]) -> Table:
    rows = [[label, *(f"{r['classes'][label]:.3f}" for r in records)] for label in model.detectors]
    rows.append(["mean", *(f"{record['map']:.3f}" for record in records)])
    note = (
        f"Each class against {model.background or 'all other classes'}; trained on "
        f"{len(model.training):,} photos and tested on {len(model.held_out):,}, seed {model.seed}."
    )
    header = ["class", *(record["classifier"] for record in records)]
    return Table("Average precision on the held-out half", header, rows, [note])


def bias_records(
    tallies: Mapping[str, Mapping[str, Tally]], findings: Mapping[str, Sequence[Finding]]
) -> list[Record]:
    """Each classifier's classes, in the order of its audit."""
    records = []
    for classifier, by_class in tallies.items():
        for finding in findings[classifier]:
            tally = by_class[finding.name]
            record: Record = {
                "classifier": classifier,
                "class": finding.name,
                "photos": tally.photos,
            }
            for region, (importance, area) in tally.shares().items():
                record |= {region: importance, f"{region}_area": area}
            records.append(record | {"suspect": finding.is_suspect, "judged": finding.is_judged})
    return records


def bias_tables(records: Sequence[Record]) -> list[Table]:
    titles = {"outside": "outside the boxes", "border": "border", "corners": "corners"}
    regions = [region for region in titles if any(region in record for record in records)]

    def cell(record: Record, region: str) -> Styled:
        if region not in record:
            return Styled("–", "faint")
        return Styled(f"{record[region]:.1f} ({record[f'{region}_area']:.1f})")

    def label(record: Record) -> Styled:
        tone: Tone = "loss" if record["suspect"] else "plain" if record["judged"] else "faint"
        return Styled(record["class"], tone, "*" * record["suspect"] + "†" * (not record["judged"]))

    header, tables = ["class", "photos", *(titles[region] for region in regions)], []
    for name, ranked in groupby(records, lambda record: record["classifier"]):
        rows = [
            [label(r), Styled(f"{r['photos']:,}"), *(cell(r, x) for x in regions)] for r in ranked
        ]
        tables.append(Table(f"{name}: share of importance in % (share of the area)", header, rows))
    for last in tables[-1:]:
        last.notes.append(
            f"Of the upper quartile of the words. The border is {BORDER} % of each side, and a "
            f"corner the triangle over {CORNER} %."
        )
        last.notes.append(
            "The most suspect come first, as in `xaiwsol audit`, which says why. * is suspect. "
            f"† is not judged: that needs two classes of {LEAST_PHOTOS} photos."
        )
    return tables


def confidence_table(records: Sequence[Record]) -> Table:
    classifiers = list(dict.fromkeys(record["classifier"] for record in records))
    shown: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for r in records:
        shown[r["image"], r["class"]][r["classifier"]] = f"{r['confidence']:.3f}"
    rows = [[*key, *(texts.get(name, "") for name in classifiers)] for key, texts in shown.items()]
    return Table("Confidence", ["photo", "class", *classifiers], rows, labels=2)


def group_table(records: Sequence[Record]) -> Table:
    rows = []
    for r in records:
        figures = (f"{r[key]:.3f}" for key in ("confidence", "ap", "ap_at_equal_prevalence"))
        rows.append([r["class"], r["classifier"], r["group"], f"{r['positives']:,}", *figures])
    header = ["class", "classifier", "group", "photos", "mean\nconfidence", "AP"]
    header.append("AP, equal\nprevalence")
    note = (
        "At equal prevalence, each group is drawn down to the smallest group's counts, many times."
    )
    return Table("Average precision by group", header, rows, [note], labels=3)
