"""A line's numbers as cells of a table, with their marks."""

from collections.abc import Sequence

from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.report.table import Styled, Table, Tone
from xaiwsol.runs.comparison import Comparison, Line

NONE = Styled("–", "faint")
_MARKS = {
    "*": "differs from the baseline, allowing for all comparisons (Holm, 5 %)",
    "†": "is not clearly above every trivial baseline",
    "‡": "most of its boxes are the whole frame",
}


def number(value: float, metric: Metric, fewer_places: int = 0, signed: bool = False) -> str:
    places = (2 if metric.is_percentage else 3) - fewer_places
    return f"{value:{'+' if signed and round(value, places) else 'z'}.{places}f}"


def warnings(line: Line) -> str:
    whole = not line.is_trivial and (line.whole_frame_boxes or 0) > 50
    return "†" * (line.beats_trivial is False) + "‡" * whole


def value(line: Line, with_interval: bool = False) -> Styled:
    text = number(line.score.value, line.metric)
    text += f" [{interval(line)}]" if with_interval and line.interval else ""
    return Styled(text, "faint" if line.is_trivial else "plain", warnings(line))


def difference(line: Line, with_interval: bool = False, marks: str = "") -> Styled:
    if line.difference is None:
        return NONE
    is_better = (line.difference.value > 0) == line.metric.higher_is_better
    tone: Tone = ("gain" if is_better else "loss") if line.significant else "plain"
    text = number(line.difference.value, line.metric, signed=True)
    text += f" [{interval(line, of_difference=True)}]" * with_interval
    return Styled(text, tone, "*" * bool(line.significant) + marks)


def interval(line: Line, of_difference: bool = False) -> str:
    ends = line.difference.interval if line.difference and of_difference else line.interval
    return ", ".join(number(end, line.metric, 1, of_difference) for end in ends or ())


def heading(line: Line) -> str:
    lower = ", lower is better" * (not line.metric.higher_is_better)
    return line.title + " in %" * line.metric.is_percentage + lower


def trivial_names(lines: Sequence[Line]) -> dict[Line, str]:
    """Of one block's trivial baselines, which differ by model and target if they run the model."""
    several = len({line.name for line in lines}) < len(lines)
    names: dict[str, Line] = {}
    for line in lines:
        suffix = f" of {line.model}, {line.target}" if several and line.model else ""
        names.setdefault(line.name + suffix, line)
    return {line: name for name, line in names.items()}


def legend(comparison: Comparison, tables: Sequence[Table], intervals: bool = True) -> list[str]:
    used = "".join(cell.marks for table in tables for row in table.rows for cell in row)
    texts = [f"{mark} {text}." for mark, text in _MARKS.items() if mark in used]
    method = f"Intervals: 95 %, from resampled {comparison.resampled}; differences are paired."
    return texts + [method] * intervals


def trivial_tau_note(lines: Sequence[Line]) -> list[str]:
    """For runs that stand beside trivial baselines, if they are at a τ that was given."""
    is_given = {line.tau_choice for line in lines} - {None, "best"}
    return ["The trivial baselines are at their own best τ."] if is_given else []
