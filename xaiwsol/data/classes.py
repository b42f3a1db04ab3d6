"""A model's classes, and the names that they go by."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from xaiwsol.data.text import column_key, first_among, read_lines, read_table
from xaiwsol.errors import InputError, UsageError, some, unknown

WORDNET_ID = re.compile(r"n\d{8}")
_NUMBER = re.compile(r"\d{1,18}")
_NUMBERED_LINES = (
    re.compile(r'"?(?P<number>\d{1,9})"?[\s,;:|]+(?P<name>.+)'),
    re.compile(r'(?P<name>.+)[,;\t|] ?"?(?P<number>\d{1,9})"?'),
)
_NUMBER_TITLES = "index", "idx", "classindex", "classid", "id", "number", "label", "class"
_NAME_TITLES = "name", "classname", "labelname", "displayname", "category", "class", "label"


def plain_name(name: str) -> str:
    """The name in lower case, with single spaces for its underscores and white space."""
    return " ".join(name.replace("_", " ").casefold().split())


def is_code(label: str) -> bool:
    """Whether it is a number or a WordNet id, and not a name."""
    return label.isdecimal() or bool(WORDNET_ID.fullmatch(label))


def read_names(path: Path) -> list[str]:
    """A name on each line, in the classes' order or with their running numbers, as in CUB's."""
    if (names := _under_header(path)) is not None:
        return names
    # A spreadsheet pads rows with separators, and quotes a name that holds one.
    lines = [line for written in read_lines(path) if (line := written.strip().rstrip(",;\t "))]
    for pattern in _NUMBERED_LINES:
        numbered = [(int(m["number"]), m["name"]) for m in map(pattern.fullmatch, lines) if m]
        if len(numbered) == len(lines) and (names := _in_order(numbered)):
            return list(map(_unquoted, names))
    return list(map(_unquoted, lines))


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if re.fullmatch(r'".+"', name) else name


def _in_order(numbered: list[tuple[int, str]]) -> list[str] | None:
    """The names by their numbers, if those run from 0 or from 1."""
    numbered = sorted(numbered)
    if [n for n, _ in numbered] in (list(range(len(numbered))), list(range(1, len(numbered) + 1))):
        return [name for _, name in numbered]
    return None


def _under_header(path: Path) -> list[str] | None:
    lines = [line for line in read_lines(path) if line.strip()]
    for place, line in enumerate(lines[:3]):
        keys = [key for cell in re.split(r"[,;\t|]", line) if (key := column_key(cell))]
        # Alone on a line, `label` or `class` may be a class.
        if place == 0 and keys in (["name"], ["classname"]) and len(lines) > 1:
            return [_unquoted(line.strip().rstrip(",;\t ")) for line in lines[1:]]
        number = first_among(_NUMBER_TITLES, keys)
        name = first_among([title for title in _NAME_TITLES if title != number], keys)
        if number and name:
            rows = read_table(path, {"number": [number], "name": [name]})
            names = _in_order([(row.whole(0), row.label(1)) for row in rows])
            if not names or "" in names:
                raise InputError(f"In {path}, each number from 0 or from 1 on needs one name.")
            return names
    return None


class Classes:
    def __init__(self, names: Sequence[Sequence[str]]) -> None:
        """Every name of each class, the usual one first. A class may have none."""
        self.names = list(map(list, names))

    @classmethod
    def numbered(cls, count: int) -> "Classes":
        return cls([()] * count)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def has_names(self) -> bool:
        return any(self.names)

    def name(self, index: int) -> str:
        return self.names[index][0] if self.names[index] else str(index)

    def wordnet_id(self, index: int) -> str | None:
        return next(filter(WORDNET_ID.fullmatch, self.names[index]), None)

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        by_name = defaultdict(list)
        for index, names in enumerate(self.names):
            joined = ", ".join(name for name in names if not WORDNET_ID.fullmatch(name))
            for name in set(map(plain_name, [*names, joined])) - {""}:
                by_name[name].append(index)
        return dict(by_name)

    def find(self, name: str) -> list[int]:
        """The classes of that name. A class's usual name beats another's synonym."""
        indices = self._by_name.get(plain_name(name), [])
        return [index for index in indices if self.names[index][0] == name] or indices

    def meanings(self, label: str) -> list[int]:
        """The classes that a label may mean: by name, WordNet id or else number."""
        number = [int(label)] if _NUMBER.fullmatch(label) and int(label) < len(self) else []
        # A data set's own number is no index, but a model may have a class of that name.
        return self.find(label) or self.find(label.removeprefix("#")) or number

    def index(self, label: str) -> int:
        """The one class that a label means."""
        if not (indices := self.meanings(label)):
            if label.startswith("#"):
                raise UsageError(
                    f"{label[1:]} is a class in the data set's own numbering, not the model's."
                )
            raise unknown("class", label, map(self.name, range(len(self))))
        if len(indices) > 1:
            raise UsageError(f"'{label}' may mean the classes {some(indices)}. Give its number.")
        return indices[0]
