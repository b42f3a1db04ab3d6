"""WordNet 3.0's nouns, from Debian's `wordnet-base` or from NLTK's data, if either is there."""

import os
import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from xaiwsol.data.classes import WORDNET_ID, plain_name

_DEBIAN = Path("/usr/share/wordnet")
_PHYSICAL_ENTITY = 1930
_ANIMALS, _PEOPLE, _PLANTS = 5, 18, 20  # WordNet's lexicographer files


class Synset(NamedTuple):
    word: str
    kind: int
    parents: list[int]


class WordNet:
    """A synset goes by the number in its id, which is where its line starts in `data.noun`."""

    def __init__(self, folder: Path | zipfile.Path) -> None:
        self._folder, self._data = folder, (folder / "data.noun").read_bytes()
        self.ancestors = cache(self._ancestors)

    def synset(self, number: int) -> Synset | None:
        cells = self._data[number : self._data.find(b"|", number)].decode("latin-1").split()
        if cells[:1] != [f"{number:08}"]:
            return None
        parents = [int(cells[n + 1]) for n, cell in enumerate(cells) if cell in ("@", "@i")]
        return Synset(cells[4].replace("_", " "), int(cells[1]), parents)

    def _ancestors(self, number: int) -> frozenset[int]:
        """With itself."""
        synset = self.synset(number)
        return (
            frozenset([number]).union(*map(self.ancestors, synset.parents))
            if synset
            else frozenset()
        )

    @cached_property
    def _index(self) -> dict[str, str]:
        lines = (self._folder / "index.noun").read_text(encoding="latin-1").splitlines()
        return {
            re.sub("[-_]", " ", word): rest for word, _, rest in (x.partition(" ") for x in lines)
        }

    def senses(self, names: Sequence[str]) -> list[int]:
        """What a class may mean: its id, or else the things that bear its name.

        Of an animal or a plant, the last words serve too, as `auklet` does for `Least Auklet`.
        """
        if ids := list(filter(WORDNET_ID.fullmatch, names)):
            return [int(ids[0][1:])]
        words = re.sub(r"^\d+\.|-", " ", plain_name("".join(names[:1]))).split()
        for first in range(len(words)):
            name = " ".join(words[first:])
            entry = self._index.get(name) or self._index.get(name.removesuffix("s"), "")
            numbers = map(int, re.findall(r"\b\d{8}\b", entry))
            kinds = {
                n: s.kind
                for n in numbers
                if _PHYSICAL_ENTITY in self.ancestors(n) and (s := self.synset(n))
            }
            living = [number for number, kind in kinds.items() if kind in (_ANIMALS, _PLANTS)]
            if (
                senses := living
                if first
                else [n for n in kinds if kinds[n] != _PEOPLE] or list(kinds)
            ):
                return senses
        return []


def _folders() -> Iterator[Path | zipfile.Path]:
    if given := os.environ.get("WNSEARCHDIR"):
        yield Path(given)
        return
    yield _DEBIAN
    usual = [
        Path(base, "nltk_data") for base in ("~", sys.prefix, "/usr/share", "/usr/local/share")
    ]
    named = map(Path, filter(None, os.environ.get("NLTK_DATA", "").split(os.pathsep)))
    for place in (*named, *usual):
        yield (folder := Path(os.path.expanduser(place), "corpora", "wordnet"))  # noqa: PTH111
        if zipfile.is_zipfile(archive := folder.with_suffix(".zip")):
            yield zipfile.Path(archive, "wordnet/")


def find_wordnet() -> WordNet | None:
    """`$WNSEARCHDIR` names the only folder to look in."""
    folder = next((folder for folder in _folders() if (folder / "data.noun").is_file()), None)
    return WordNet(folder) if folder else None
