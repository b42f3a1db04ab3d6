"""The tables of the BoVW commands."""

from collections.abc import Mapping, Sequence
from typing import Any

from xaiwsol.bovw.bias import BORDER, CORNER, Tally
from xaiwsol.bovw.model import Model
from xaiwsol.report.table import Cell, Table

Record = dict[str, Any]


def precision_table(model: Model, records: Sequence[Record]) -> Table:
    rows = [[label, *(f"{r['classes'][label]:.3f}" for r in records)] for label in model.detectors]
    rows.append(["mean", *(f"{record['map']:.3f}" for record in records)])
    note = (
        f"Each class against {model.background or 'all other classes'}; trained on "
        f"{len(model.training):,} photos and tested on {len(model.held_out):,}, seed {model.seed}."
    )
    header = ["class", *(record["classifier"] for record in records)]
    return Table(
        "Average precision on the held-out half",
        header,
        [list(map(Cell, row)) for row in rows],
        [note],
    )


def bias_records(tallies: Mapping[str, Mapping[str, Tally]]) -> list[Record]:
    """Each classifier's classes, those with most importance beyond its share of the area first."""
    records = []
    for classifier, own in tallies.items():
        found = []
        for label, tally in own.items():
            shares = tally.shares()
            record: Record = {"classifier": classifier, "class": label, "photos": tally.photos}
            for region, (importance, area) in shares.items():
                record |= {region: importance, f"{region}_area": area}
            regions = ["outside"] if "outside" in shares else list(shares)
            found.append(
                (max((shares[r][0] / max(shares[r][1], 1e-9) for r in regions), default=0), record)
            )
        records += [record for _, record in sorted(found, key=lambda pair: -pair[0])]
    return records


def bias_tables(records: Sequence[Record]) -> list[Table]:
    titles = {"outside": "outside the boxes", "border": "border", "corners": "corners"}
    regions = [region for region in titles if any(region in record for record in records)]

    def cell(record: Record, region: str) -> Cell:
        if region not in record:
            return Cell("–", "faint")
        return Cell(f"{record[region]:.1f} ({record[f'{region}_area']:.1f})")

    tables = [
        Table(
            f"{name}: share of importance in % (share of the area)",
            ["class", "photos", *(titles[region] for region in regions)],
            [
                [
                    Cell(r["class"]),
                    Cell(f"{r['photos']:,}"),
                    *(cell(r, region) for region in regions),
                ]
                for r in records
                if r["classifier"] == name
            ],
        )
        for name in dict.fromkeys(record["classifier"] for record in records)
    ]
    for last in tables[-1:]:
        last.notes.append(
            f"Of the upper quartile of the words; most suspect first. The border is {BORDER} % of "
            f"each side, and a corner the triangle over {CORNER} %."
        )
    return tables


def confidence_table(records: Sequence[Record]) -> Table:
    classifiers = list(dict.fromkeys(record["classifier"] for record in records))
    found: dict[tuple[str, str], dict[str, str]] = {}
    for record in records:
        found.setdefault((record["image"], record["class"]), {})[record["classifier"]] = (
            f"{record['confidence']:.3f}"
        )
    rows = [
        [*map(Cell, key), *(Cell(own.get(name, "")) for name in classifiers)]
        for key, own in found.items()
    ]
    return Table("Confidence", ["photo", "class", *classifiers], rows, labels=2)


def group_table(records: Sequence[Record]) -> Table:
    rows = [
        [
            *(Cell(r[key]) for key in ("class", "classifier", "group")),
            Cell(f"{r['positives']:,}"),
            *(Cell(f"{r[key]:.3f}") for key in ("confidence", "ap", "ap_at_equal_prevalence")),
        ]
        for r in records
    ]
    header = [
        "class",
        "classifier",
        "group",
        "photos",
        "mean\nconfidence",
        "AP",
        "AP, equal\nprevalence",
    ]
    note = (
        "At equal prevalence, each group is drawn down to the smallest group's counts, many times."
    )
    return Table("Average precision by group", header, rows, [note], labels=3)
