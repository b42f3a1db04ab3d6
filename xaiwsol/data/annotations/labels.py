"""A user's table from the annotations' labels to the model's classes."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from itertools import dropwhile
from pathlib import Path

from xaiwsol.data.classes import is_code
from xaiwsol.data.text import HEADER_ROWS, Row, read_rows, read_table
from xaiwsol.errors import InputError, some

_HEADERS = ("label", "class"), ("from", "to"), ("old", "new"), ("source", "target")


def _key(label: str) -> str:
    return label.removeprefix("#").casefold()


def read_label_map(path: Path, labels: Collection[str]) -> dict[str, str]:
    """Rows of `label,class`, with or without that header, for annotations with these labels."""
    mapping: dict[str, str] = {}
    for row in _rows(path, set(map(_key, labels))):
        if len(row.cells) != 2 or "" in row.cells:
            raise row.error("expected a label and its class")
        if row.is_spreadsheet_error(1):
            raise row.error(f"'{row.cells[1]}' is no class")
        if mapping.setdefault(_key(row.label(0)), row.label(1)) != row.label(1):
            raise row.error(f"{row.cells[0]} already has another class")
    if not mapping:
        raise InputError(f"{path} is empty. Give a row of label,class for each label.")
    if not labels:
        raise InputError(f"The annotations have no labels for {path} to map. Leave out --labels.")
    _check_complete(path, mapping, labels)
    return mapping


def _rows(path: Path, keys: Collection[str]) -> list[Row]:
    rows = read_rows(path)
    for row in rows[:HEADER_ROWS]:
        for label, target in _HEADERS:
            if {label, target}.issubset(row.keys):
                return read_table(path, {"label": [label], "class": [target]}, rows=rows)
    rows = list(dropwhile(lambda r: len(r.cells) == 1 and _key(r.label(0)) not in keys, rows))
    if len(rows) > 1 and _key(rows[0].label(0)) not in keys:
        first, *rest = ([is_code(row.label(n)) for n in range(len(row.cells))] for row in rows)
        if not any(first) and any(map(all, zip(*rest, strict=False))):
            raise rows[0].error(
                f"the titles {some(rows[0].cells)} do not say which column is which; title the "
                "annotations' `label` and the model's `class`"
            )
    return rows


def _check_complete(path: Path, mapping: Mapping[str, str], labels: Collection[str]) -> None:
    """A label needs no row if it is the model's own name for its class."""
    missing = sorted(label for label in labels if _key(label) not in mapping)
    unused = mapping.keys() - map(_key, labels)
    for label in missing[:100]:
        if not is_code(_key(label)) and (close := get_close_matches(_key(label), unused, 1, 0.85)):
            raise InputError(
                f"{path} has no row for the label '{label}', but one for '{close[0]}', which no "
                f"object has. Mend that row, or add one for '{label}'."
            )
    if len(missing) < len(labels):
        # Among numbers that are mapped, one that is not would pass for the model's.
        renumbers = any(label.isdecimal() and label in mapping for label in labels)
        missing = [label for label in missing if renumbers and label.isdecimal()]
    if missing:
        raise InputError(
            f"{path} has no row for the label {some([m.removeprefix('#') for m in missing])}. Add "
            "rows of label,class, with the annotations' label first."
        )


def mapped(label: str, mapping: Mapping[str, str]) -> str:
    """The class that `read_label_map` gives the label, or else the label."""
    return mapping.get(_key(label), label) if mapping else label
