"""The scores that a table or an export is made from, and the words that say what they are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from xaiwsol.data.samples import FRAME, TINY
from xaiwsol.evaluation.baselines import TRIVIAL
from xaiwsol.evaluation.intervals import Interval
from xaiwsol.evaluation.metrics import Score, Variant
from xaiwsol.runs.names import cell_of, group_of
from xaiwsol.runs.store.results import Result


@dataclass(eq=False)
class Line:
    """One run under one metric. `report` fills in what follows `tau_from`."""

    result: Result
    variant: Variant
    score: Score
    tau_from: Result | None = None
    interval: Interval | None = None
    difference: float | None = None  # from the baseline, if that has the same images and truth
    difference_interval: Interval | None = None
    significant: bool | None = None
    beats_trivial: bool | None = None
    whole_frame_boxes: float | None = None  # in percent, at the chosen τ

    @property
    def block(self) -> tuple[str | None, ...]:
        """Equal for lines that can be compared."""
        geometry = self.result.geometry if self.variant.metric == "pointing" else None
        return self.variant.metric, self.result.cohort, geometry

    @property
    def is_trivial(self) -> bool:
        return self.result.run.startswith("/")

    @property
    def name(self) -> str:
        return str(self.result.identity.method) if self.is_trivial else self.result.run

    @property
    def group(self) -> str:
        return group_of(self.result.run, self.result.identity)

    @property
    def model(self) -> str | None:
        """Without the folders of the user's code, which a published table must not tell."""
        model = self.result.origin.model
        return model and re.sub(r"^.*[/\\](?=[^/\\]*\.py:)", "", model)

    @property
    def unit(self) -> str:
        """What the score counts. With --target label, a photo has a sample for each class."""
        return "images" if self.result.photos in (None, self.result.images) else "samples"

    @property
    def extent(self) -> str:
        count = f"{self.score.images:,} {self.unit}"
        return count if self.unit == "images" else f"{count} of {self.result.photos:,} photos"

    @property
    def dataset(self) -> str:
        return self.result.origin.dataset or self.group

    @property
    def cell(self) -> str:
        return cell_of(self.result.run, self.result.identity)

    @property
    def target(self) -> str | None:
        target = self.result.identity.target
        if isinstance(target, int):
            target = f"class {target} ({self.result.origin.target})"
        return f"{target}, through the tree" if self.result.identity.tree else target

    @property
    def tau_choice(self) -> str | None:
        if not self.variant.deltas:
            return None
        return "from a run" if self.tau_from else "best" if self.variant.taus is None else "fixed"

    @property
    def title(self) -> str:
        """Only the maximum over τ is MaxBoxAcc."""
        title = self.variant.definition.title
        if self.variant.metric.startswith("v"):
            title = f"{'MaxBoxAcc' if self.tau_choice == 'best' else 'BoxAcc'} {title}"
        return title + {"from a run": " at a validation τ", "fixed": " at a fixed τ"}.get(
            self.tau_choice or "", ""
        )


@dataclass
class Comparison:
    lines: list[Line]
    trivial: list[Line]  # the baselines of each cohort and metric, at their own best τ
    left_out: list[str]  # why a run that was asked for has no line
    baseline: str | None = None

    def trivial_for(self, line: Line) -> list[Line]:
        names = set(map(line.result.baseline, TRIVIAL))
        return [t for t in self.trivial if t.result.run in names and t.block == line.block]

    def blocks(self) -> list[list[Line]]:
        """The lines that can be compared with each other."""
        found: dict[object, list[Line]] = {}
        for line in self.lines:
            found.setdefault(line.block, []).append(line)
        return list(found.values())


def tau_text(tau: float) -> str:
    return (f"{tau:.2f}" if round(tau, 2) == tau else f"{tau:g}").removeprefix("0")


def tiny_note(count: int) -> str:
    return (
        f"The boxes of {count:,} samples are under {TINY} pixels of the frame across, too few to "
        "score. Use a larger --frame and --input-size."
    )


def notes(lines: Sequence[Line]) -> list[str]:
    """What the scores are, and how each group of runs was made."""
    found = [*map(_metric_note, lines), *map(tau_note, lines), *map(_run_note, lines)]
    found += map(_constant_note, lines)
    found += [tiny_note(line.result.tiny) for line in lines if line.result.tiny]
    return list(dict.fromkeys(filter(None, found)))


def _metric_note(line: Line) -> str:
    variant = line.variant
    if variant.metric == "pointing":
        return (
            f"Pointing: the peak lies within {variant.tolerance:g} of the photo's pixels of the "
            "truth."
        )
    if variant.metric == "pxap":
        return f"PxAP: average precision over all pixels, in steps of {variant.tau_step:g}."
    rule = {"largest": "largest contour", "all": "all contours"}[variant.definition.contours]
    return f"{line.title}: {rule}, δ = {', '.join(map(str, variant.deltas))}."


def tau_note(line: Line) -> str | None:
    if line.tau_from:
        same = (
            " (the same images, so not held out)"
            if line.tau_from.cohort == line.result.cohort
            else ""
        )
        source, identity = line.tau_from.run, line.tau_from.identity
        if identity.method and cell_of(source, identity) == line.cell:
            source = group_of(source, identity)
        return f"τ: for each δ, the best of {source}{same}."
    if line.variant.taus:
        return f"τ: fixed at {line.variant.taus[0]:g}."
    return (
        line.tau_choice
        and f"τ: best for each δ on these images, in steps of {line.variant.tau_step:g}."
    )


def _constant_note(line: Line) -> str | None:
    result = line.result
    if not result.constant:
        return None
    first = ", ".join(map(shown_id, result.first_constant))
    more = result.constant - len(result.first_constant)
    return (
        f"{line.name}: {result.constant:,} of {result.images:,} maps are constant, and mark "
        f"nothing: {first}{f' and {more:,} more' if more else ''}."
    )


def shown_id(image: str) -> str:
    """An id that is a whole path would tell the author's folders."""
    return PurePosixPath(image).name if re.match(r"/|[A-Za-z]:/", image) else image


def _run_note(line: Line) -> str:
    result, identity = line.result, line.result.identity
    facts = [f"{result.images:,} {line.unit}"]
    if result.missing:
        facts = [f"only {result.images:,} of {result.images + result.missing:,} {line.unit}"]
    if line.unit == "samples":
        facts[0] += f" of {result.photos:,} photos"
    if result.without_objects:
        facts.append(f"and {result.without_objects:,} with no object, left out of the box metrics")
    if line.model:
        facts += [line.model, f"target: {line.target}"]
    elif identity.imported:
        facts.append(
            "imported, "
            f"{'scored as given' if identity.normalize == 'none' else 'min-max normalised'}"
        )
    if identity.frame != FRAME:
        facts.append(f"frame {identity.frame}")
    if result.top1_accuracy is not None:
        facts.append(f"top-1 accuracy {result.top1_accuracy:.2f} %")
    return f"{line.group}: {', '.join(facts)}."
