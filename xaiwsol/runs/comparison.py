"""The chosen runs under the chosen metrics, beside the trivial baselines."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xaiwsol.evaluation.intervals import Difference, Interval
from xaiwsol.evaluation.metrics.base import Metric, Score, Thresholded
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import Outcomes
from xaiwsol.runs.names import cell_of, group_of
from xaiwsol.runs.store.results import Result


class Tuning(NamedTuple):
    """How a run's parameters were chosen."""

    best: Result  # the validation run
    metric: str
    settings: int  # how many were tried


@dataclass(eq=False)
class Line:
    """One run under one metric. `add_intervals` fills in what follows `tuning`."""

    result: Result
    metric: Metric
    score: Score
    outcomes: Callable[[], Outcomes]  # read anew, so that no run's arrays stay in memory
    tau_from: Result | None = None
    whole: "Line | None" = None  # if this is only a part of its samples
    tuning: Tuning | None = None
    interval: Interval | None = None
    difference: Difference | None = None  # from the reference, if that is in its block
    significant: bool | None = None
    beats_trivial: bool | None = None
    whole_frame_boxes: float | None = None  # in percent, at the chosen τ

    @property
    def block(self) -> tuple[str | None, ...]:
        """Equal for lines that can be compared."""
        geometry = self.result.geometry if self.metric.counts_photo_pixels else None
        return self.metric.name, self.result.cohort, geometry

    @property
    def is_trivial(self) -> bool:
        return self.result.run.startswith("/")

    @property
    def name(self) -> str:
        return f"({self.result.identity.method})" if self.is_trivial else self.result.run

    @property
    def group(self) -> str:
        return group_of(self.result.run, self.result.identity)

    @property
    def cell(self) -> str:
        return cell_of(self.result.run, self.result.identity)

    @property
    def method(self) -> str:
        """With its settings, and without its layer."""
        return self.cell.partition("/")[0] if self.result.identity.method else self.cell

    @property
    def model(self) -> str | None:
        """Without the folders of the user's code, which a published table must not tell."""
        model = self.result.origin.model
        return model and re.sub(r"^.*[/\\](?=[^/\\]*\.py:)", "", model)

    @property
    def dataset(self) -> str:
        return self.result.origin.dataset or self.group

    @property
    def unit(self) -> str:
        """What the score counts. With --target label, a photo has a sample for each class."""
        return "images" if self.result.photos in (None, self.result.images) else "samples"

    def extent(self, count: int) -> str:
        photos = f" of {self.result.photos:,} photos" if self.unit == "samples" else ""
        return f"{count:,} {self.unit}{photos}"

    @property
    def target(self) -> str | None:
        target = self.result.identity.target
        if isinstance(target, int):
            target = f"class {target} ({self.result.origin.target})"
        return f"{target}, through the tree" if self.result.identity.tree else target

    @property
    def tau_choice(self) -> str | None:
        if self.whole:
            return self.whole.tau_choice
        if not isinstance(self.metric, Thresholded):
            return None
        return "from a run" if self.tau_from else "best" if self.metric.tau is None else "fixed"

    @property
    def title(self) -> str:
        """Only the maximum over τ is MaxBoxAcc."""
        title = self.metric.title
        if isinstance(self.metric, BoxAccuracy) and not self.metric.within:
            title = f"{'MaxBoxAcc' if self.tau_choice == 'best' else 'BoxAcc'} {title}"
        endings = {"from a run": " at a validation τ", "fixed": " at a fixed τ"}
        return title + endings.get(self.tau_choice or "", "")


@dataclass
class Comparison:
    reference: str | None = None  # the run that differences are taken from
    lines: list[Line] = field(default_factory=list)
    trivial: list[Line] = field(default_factory=list)  # each at its own best τ
    left_out: list[str] = field(default_factory=list)  # why a run that was asked for has no line
    by: str | None = None  # what `parts` are: "class", "size" or "group"
    parts: dict[str, "Comparison"] = field(default_factory=dict)
    resampled: str | None = None  # "photos" or "groups", once it has intervals

    def trivial_for(self, line: Line) -> list[Line]:
        names = set(map(line.result.trivial, line.metric.trivial))
        return [t for t in self.trivial if t.result.run in names and t.block == line.block]

    def trivial_of(self, lines: Sequence[Line]) -> list[Line]:
        return list(dict.fromkeys(other for line in lines for other in self.trivial_for(line)))

    def blocks(self) -> list[list[Line]]:
        """The lines that can be compared with each other."""
        blocks: dict[object, list[Line]] = {}
        for line in self.lines:
            blocks.setdefault(line.block, []).append(line)
        return list(blocks.values())
