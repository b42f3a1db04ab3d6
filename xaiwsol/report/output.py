"""What the public functions return: results that print as tables, and give their records."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xaiwsol.arguments import one_of
from xaiwsol.errors import InputError
from xaiwsol.report.markup import MARKUPS, as_html
from xaiwsol.report.records import Record, as_csv
from xaiwsol.report.table import Table

FORMATS = "table", "json", "csv", *MARKUPS


@dataclass(repr=False)
class Output:
    """A command's result. It prints as the command does, and as a table in a notebook.

    >>> output = xaiwsol.methods()
    >>> output.records()[0]["method"], output.text("csv").split(",")[0]
    ('gradcam', 'method')
    """

    rows: Sequence[Record]
    tables: Sequence[Table]
    format: str = "table"
    value: Any = None  # what the command has made, such as a tree; for a report, its page

    def records(self) -> list[Record]:
        """What `--format json` prints, which suits `pandas.DataFrame`."""
        return json.loads(self.text("json"))

    def text(self, format: str | None = None) -> str:
        """As `table`, `json`, `csv`, `markdown` or `latex`; by default as it was asked for."""
        if format is None and self.format == "html":
            return self.value
        format = check_format(format or self.format)
        if format == "json":
            lines = (json.dumps(record, allow_nan=False) for record in self.rows)
            return "[\n" + ",\n".join(lines) + "\n]\n"
        if format == "table":
            from xaiwsol.report.terminal import print_tables  # rich is slow to import

            print_tables(self.tables, text := io.StringIO())
            return text.getvalue()
        return as_csv(self.rows) if format == "csv" else MARKUPS[format](self.tables)

    def __repr__(self) -> str:
        return self.text("table" if self.format == "html" else None).rstrip("\n")

    def _repr_html_(self) -> str:
        return as_html(self.tables)


class RunNames(list[str]):
    """The runs that a command has made or removed. It serves wherever runs are asked for."""

    def records(self) -> list[Record]:
        return [{"run": name} for name in self]

    def __str__(self) -> str:
        return "\n".join(self)

    def _repr_html_(self) -> str:
        return as_html([Table("", ["run"], [[name] for name in self])])


class IncompleteError(InputError):
    """Some runs or photos were left out. `output` has the result for the others.

    >>> _ = ws.attribute("photos", method="center", name="no-truth")
    >>> try:
    ...     ws.score(metric="v2")
    ... except xaiwsol.IncompleteError as error:
    ...     print([record["run"] for record in error.output.records()])
    ['base/gradcam/3', 'base/gradcam/4']
    """

    def __init__(self, message: str, output: Output | None = None) -> None:
        super().__init__(message)
        self.output = output


def check_format(format: str) -> str:
    return one_of("format", format, FORMATS)


def complete(output: Output, left_out: Sequence[str]) -> Output:
    if left_out:
        more = f" {len(left_out) - 1} more runs were left out too." if len(left_out) > 1 else ""
        raise IncompleteError(left_out[0] + more, output if output.rows else None)
    return output
