"""Delimited text as people and spreadsheets save it."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xaiwsol.data.limits import MAX_BYTES, MAX_LINES, check_bytes
from xaiwsol.data.samples import Box
from xaiwsol.errors import InputError

Place = tuple[Path, int | str]  # a file, and a line or the name of an entry
HEADER_ROWS = 50  # among which a header is sought
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]{3,}[!?])|Err:\d{3}")
_WHOLE = re.compile(r"(0|[1-9]\d{0,99})([.,]0+)?")
_EXPONENT = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_GROUPED = re.compile(r"[1-9]\d?\.\d{3}")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def read_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    check_bytes(path.stat().st_size, most, path)
    return path.read_bytes()


def child(folder: Path, name: str) -> Path:
    """The entry of that name, in any letter case."""
    if (folder / name).exists() or not folder.is_dir():
        return folder / name
    return next((p for p in folder.iterdir() if p.name.lower() == name.lower()), folder / name)


def read_text(path: Path, most: int = MAX_BYTES) -> str:
    check_bytes(path.stat().st_size, most, path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_lines(path: Path) -> list[str]:
    if (text := read_text(path)).count("\n") > MAX_LINES:
        raise InputError(f"{path} has more lines than the limit of {MAX_LINES:,}.")
    return text.split("\n")


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except ValueError:
        raise InputError(f"{path} holds a number that is too long to be read.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read.") from None


def inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else value


def clean_id(text: str) -> str:
    """An image id in one spelling, whichever system wrote it."""
    return unicodedata.normalize("NFC", text.replace("\\", "/")).removeprefix("./")


def error_at(place: Place, cause: str) -> InputError:
    path, line = place
    where = f"line {line}" if isinstance(line, int) else line
    return InputError(f"{path}, {where}: {cause}{'' if cause.endswith('?') else '.'}")


class Row(NamedTuple):
    path: Path
    line: int | str  # or the name of an entry
    cells: list[str]

    @property
    def place(self) -> Place:
        return self.path, self.line

    def error(self, cause: str) -> InputError:
        return error_at(self.place, cause)

    def box(self, first: int) -> Box:
        """The four numbers from that column on."""
        try:
            x0, y0, x1, y1 = map(float, self.cells[first : first + 4])
            if math.isfinite(x0 + y0 + x1 + y1):
                return x0, y0, x1, y1
        except ValueError:
            pass
        x0, y0, x1, y1 = map(self.number, range(first, first + 4))
        return x0, y0, x1, y1

    def label(self, column: int) -> str:
        """A spreadsheet may have turned 65 into 65.0, and NumPy into 6.5e+01."""
        text = self.cells[column]
        if match := _WHOLE.fullmatch(text):
            return str(int(match[1]))
        if "+" in text and _EXPONENT.fullmatch(text) and self.number(column).is_integer():
            return str(int(self.number(column)))
        return unicodedata.normalize("NFC", " ".join(text.split()))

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
            raise self.error(f"expected a number, but found '{text}'")
        return value

    def whole(self, column: int, least: int = 0) -> int:
        text = self.cells[column]
        value = int(text) if text.isdecimal() and len(text) < 20 else self.number(column)
        if not least <= value < 2**31 or value % 1:
            raise self.error(f"'{text}' should be a whole number from {least}")
        return int(value)

    def is_spreadsheet_error(self, column: int) -> bool:
        """Such as #N/A or #REF!, which a failed lookup leaves."""
        return bool(_SPREADSHEET_ERROR.fullmatch(self.cells[column]))

    @property
    def keys(self) -> list[str]:
        """The cells, read as a header's titles."""
        return list(map(column_key, self.cells))

    @property
    def has_numbers(self) -> bool:
        return any(_NUMBER.fullmatch(cell) for cell in self.cells)


def read_words(path: Path) -> list[Row]:
    """The rows of a file whose columns are set apart by white space."""
    lines = enumerate(map(str.split, read_lines(path)), 1)
    return [Row(path, number, words) for number, words in lines if words and words[0][0] != "#"]


def read_rows(path: Path, columns: bool = True) -> list[Row]:
    """The rows that hold anything, without spaces around cells or empty cells at the end."""
    lines = read_lines(path)
    sample = [line for line in lines[:200] if line.strip()]
    signs = "\t;,|" if columns else "\t"
    # A comma loses a tie: beside semicolons or tabs it is a decimal sign.
    delimiter = max(signs, key=lambda sign: sum(sign in line for line in sample))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for number, cells in enumerate(reader, 1):
            if reader.line_num > number:  # it would swallow the rows that follow
                raise error_at((path, number), "a quote is not closed on its line")
            cells = list(map(str.strip, cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(path, number, cells))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None
    if delimiter == ";":
        _check_points(rows)
    return rows[1:] if rows and rows[0].cells[0].startswith("sep=") else rows  # a hint for Excel


def _check_points(rows: Sequence[Row]) -> None:
    """Where semicolons part the cells, a point may group thousands, unless some cannot."""
    pointed = [(r, c) for r in rows for c in r.cells if "." in c and _NUMBER.fullmatch(c)]
    if pointed and all(_GROUPED.fullmatch(cell) for _, cell in pointed):
        row, cell = pointed[0]
        raise row.error(f"'{cell}' may have a decimal or a thousands point; use a comma or none")


def column_key(title: str) -> str:
    """A title's letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", title).casefold()


def first_among(titles: Iterable[str], keys: Collection[str]) -> str | None:
    """The first of the titles that a header with these keys has."""
    return next((title for title in titles if title in keys), None)


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    optional: Collection[str] = (),
    rows: list[Row] | None = None,
) -> list[Row]:
    """The rows below the header, with a cell for each of `columns`, found by any of its titles."""
    rows = read_rows(path) if rows is None else rows
    for header in rows[:HEADER_ROWS]:
        keys = header.keys
        titles = {name: first_among(known, keys) for name, known in columns.items()}
        if all(title is not None or name in optional for name, title in titles.items()):
            break
    else:
        wanted = ",".join(name for name in columns if name not in optional)
        raise InputError(f"{path} has no header with the columns {wanted}. Give each its title.")
    if repeated := [title for title in titles.values() if title and keys.count(title) > 1]:
        raise header.error(f"the column {repeated[0]} appears twice")
    places = [len(keys) if title is None else keys.index(title) for title in titles.values()]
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
