"""A part: one file of a run's heatmaps, with what is known of each."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xaiwsol.data.samples import Key
from xaiwsol.runs.store import hdf5

NO_CLASS = -1


class Entry(NamedTuple):
    key: Key  # the sample's image id and subject
    checksum: int = 0  # of the photo or file that the map was made from
    target: int = NO_CLASS
    top5: Sequence[int] = ()


def pack_part(items: Sequence[tuple[Entry, np.ndarray]], compress: bool) -> memoryview:
    stacks: dict[tuple[object, ...], list[np.ndarray]] = {}
    places: dict[int, tuple[int, int]] = {}  # by identity, so that a shared map is stored once
    numbers: dict[tuple[object, ...], int] = {}
    for _, heatmap in items:
        if id(heatmap) not in places:
            form = heatmap.shape, heatmap.dtype
            stack = stacks.setdefault(form, [])
            places[id(heatmap)] = numbers.setdefault(form, len(numbers)), len(stack)
            stack.append(heatmap)
    entries = [entry for entry, _ in items]
    arrays = {
        "image": hdf5.encode(entry.key[0] for entry in entries),
        "subject": hdf5.encode(entry.key[1] for entry in entries),
        "checksum": np.array([entry.checksum for entry in entries], np.uint32),
        "target": np.array([entry.target for entry in entries], np.int32),
        "top5": np.array([[*e.top5, *[NO_CLASS] * (5 - len(e.top5))] for e in entries], np.int32),
        "place": np.array([places[id(heatmap)] for _, heatmap in items], np.int32),
    }
    return hdf5.pack(
        arrays | {f"maps/{numbers[form]}": np.stack(s) for form, s in stacks.items()},
        compress,
    )


def read_entries(path: Path) -> list[Entry]:
    with hdf5.read(path) as file:
        keys = zip(hdf5.decode(file["image"]), hdf5.decode(file["subject"]), strict=True)
        columns = (file[name][:].tolist() for name in ("checksum", "target", "top5"))
        return list(map(Entry, keys, *columns))


def read_maps(path: Path, rows: Sequence[int]) -> Iterator[np.ndarray]:
    """The maps of some of a part's entries. A map that is stored once comes as one object."""
    with hdf5.read(path) as file:
        places = file["place"][:][list(rows)].tolist()
        maps: dict[tuple[int, int], np.ndarray] = {}
        for number, group in groupby(sorted(places), lambda place: place[0]):
            wanted = [row for _, row in group]
            first, last = wanted[0], wanted[-1]
            stack = file[f"maps/{number}"][first : last + 1]
            maps |= {(number, row): heatmap for row, heatmap in enumerate(stack, first)}
    return (maps[number, row] for number, row in places)
