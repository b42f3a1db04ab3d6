"""The scores that a table or an export is made from, and the words that say what they are."""

from collections.abc import Sequence
from dataclasses import dataclass

from xaiwsol.scoring.metrics import METRICS, Score, Variant
from xaiwsol.store.names import group_of
from xaiwsol.store.results import Result


@dataclass(frozen=True)
class Row:
    result: Result
    scores: dict[str, Score]  # by metric

    @property
    def group(self) -> str:
        return group_of(self.result.run, self.result.settings)

    @property
    def target(self) -> str | None:
        target = self.result.settings.get("target")
        if isinstance(target, int):
            target = f"class {target} ({self.result.origin['target']})"
        return f"{target}, through the tree" if self.result.settings.get("tree") else target


@dataclass(frozen=True)
class Sheet:
    variants: Sequence[Variant]
    rows: list[Row]
    centers: dict[str, Row]  # the centre baseline of each cohort
    baseline: Row | None
    left_out: list[str]  # why a run that was asked for has no row

    def difference(self, row: Row, metric: str) -> float | None:
        """From the baseline, unless the two were scored on other images or truth."""
        if self.baseline is None or self.baseline.result.cohort != row.result.cohort:
            return None
        return row.scores[metric].value - self.baseline.scores[metric].value


def tau_choice(variant: Variant) -> str:
    if variant.tau is not None:
        return f"fixed at {variant.tau:g}"
    return f"best for each δ on these images, in steps of {variant.tau_step:g}"


def title(variant: Variant) -> str:
    """Only the maximum over τ is MaxBoxAcc."""
    name = "MaxBoxAcc" if variant.tau is None else "BoxAcc"
    return f"{name} {METRICS[variant.metric].title}"


def variant_notes(variants: Sequence[Variant]) -> list[str]:
    rules = {"largest": "largest contour", "all": "all contours"}
    return [
        *(
            f"{title(v)}: {rules[v.contours]}, δ = {', '.join(map(str, v.deltas))}."
            for v in variants
        ),
        f"τ: {tau_choice(variants[0])}.",
    ]


def run_notes(rows: Sequence[Row]) -> list[str]:
    """How each group of runs was made, and on what."""
    notes: dict[str, None] = {}
    for row in rows:
        result = row.result
        facts = [f"{result.images:,} images"]
        if result.missing:
            facts = [f"only {result.images:,} of {result.images + result.missing:,} images"]
        if "model" in result.origin:
            facts += [result.origin["model"], f"target: {row.target}"]
        elif result.settings.get("imported"):
            as_given = result.settings["normalize"] == "none"
            facts.append(f"imported, {'scored as given' if as_given else 'min-max normalised'}")
        elif not result.missing:
            continue
        if result.top1_accuracy is not None:
            facts.append(f"top-1 accuracy {result.top1_accuracy:.2f} %")
        notes[f"{row.group}: {', '.join(facts)}."] = None
    return list(notes)
