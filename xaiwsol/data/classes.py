"""A model's classes, and the names that they go by."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from xaiwsol.data.text import read_text
from xaiwsol.errors import UsageError, some, unknown

WORDNET_ID = re.compile(r"n\d{8}")
_NUMBER = re.compile(r"\d{1,18}")


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def read_names(path: Path) -> list[str]:
    """A name on each line. A running number before each, as in CUB's file, is dropped."""
    lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    numbered = [re.fullmatch(r"(\d+)[\s,;:]+(.+)", line) for line in lines]
    numbers = [int(match[1]) for match in numbered if match]
    if numbers in (list(range(len(lines))), list(range(1, len(lines) + 1))):
        return [match[2] for match in numbered if match]
    return lines


class Classes:
    def __init__(self, names: Sequence[Sequence[str]]) -> None:
        """Every name of each class, the usual one first. A class may have none."""
        self.names = [list(own) for own in names]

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
        found = defaultdict(list)
        for index, names in enumerate(self.names):
            for name in {
                *map(_plain, [*names, ", ".join(n for n in names if not WORDNET_ID.fullmatch(n))])
            } - {""}:
                found[name].append(index)
        return dict(found)

    def find(self, name: str) -> list[int]:
        """The classes of that name. A class's usual name beats another's synonym."""
        found = self._by_name.get(_plain(name), [])
        return [index for index in found if self.names[index][0] == name] or found

    def meanings(self, label: str) -> list[int]:
        """The classes that a label may mean: by name, WordNet id or else number."""
        number = [int(label)] if _NUMBER.fullmatch(label) and int(label) < len(self) else []
        # A data set's own number is no index, but a model may have a class of that name.
        return self.find(label) or self.find(label.removeprefix("#")) or number

    def index(self, label: str) -> int:
        found = self.meanings(label)
        if not found:
            if label.startswith("#"):
                raise UsageError(
                    f"{label[1:]} is a class in the data set's own numbering, not the model's."
                )
            raise unknown("class", label, map(self.name, range(len(self))))
        if len(found) > 1:
            raise UsageError(f"'{label}' may mean the classes {some(found)}. Give its number.")
        return found[0]
