"""Delimited text as people and spreadsheets save it."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xaiwsol.errors import InputError

MAX_BYTES = 2**31
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 30} GB. Split it.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read.") from None


def clean_id(text: str) -> str:
    """An image id in one spelling, whichever system wrote it."""
    return unicodedata.normalize("NFC", text.replace("\\", "/")).removeprefix("./")


class Row(NamedTuple):
    path: Path
    line: int
    cells: list[str]

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause}.")

    def number(self, column: int) -> float:
        text = self.cells[column] if column < len(self.cells) else ""
        if "," in text and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise self.error(
                f"'{text}' may have a decimal or a thousands comma; use a point or none"
            )
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"column {column + 1} should hold a number, not '{text}'")
        return value

    def whole(self, column: int, least: int = 0) -> int:
        value = self.number(column)
        if not least <= value < 2**31 or value % 1:
            raise self.error(f"'{self.cells[column]}' should be a whole number from {least}")
        return int(value)

    @property
    def has_numbers(self) -> bool:
        return any(_NUMBER.fullmatch(cell) for cell in self.cells)


def read_rows(path: Path) -> list[Row]:
    """The rows that hold anything, without spaces around cells or empty cells at the end."""
    lines = read_text(path).split("\n")
    sample = [line for line in lines[:200] if line.strip()]
    # A comma loses a tie: beside semicolons or tabs it is a decimal sign.
    delimiter = max("\t;,|", key=lambda sign: sum(sign in line for line in sample))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(path, reader.line_num, cells))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None
    return rows


def column_key(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    optional: Collection[str] = (),
    rows: list[Row] | None = None,
) -> list[Row]:
    """The rows below the header, with a cell for each of `columns`, found by any of its titles."""
    rows = read_rows(path) if rows is None else rows
    for header in rows[:50]:
        keys = [column_key(cell) for cell in header.cells]
        titles = {
            name: next((t for t in known if t in keys), None) for name, known in columns.items()
        }
        if all(title or name in optional for name, title in titles.items()):
            break
    else:
        wanted = ",".join(name for name in columns if name not in optional)
        raise InputError(
            f"{path} has no header with the columns {wanted}. Add it as the first line."
        )
    if repeated := [title for title in titles.values() if title and keys.count(title) > 1]:
        raise header.error(f"the column {repeated[0]} appears twice")
    places = [keys.index(title) if title else len(keys) for title in titles.values()]
    table = []
    for row in rows[rows.index(header) + 1 :]:
        if len(row.cells) > len(keys):
            raise row.error(
                f"found {len(row.cells)} columns, and the header has {len(keys)}; quote cells that "
                "hold a separator"
            )
        if row.cells != header.cells:
            cells = row.cells + [""] * (len(keys) + 1 - len(row.cells))
            table.append(Row(path, row.line, [cells[place] for place in places]))
    return table
