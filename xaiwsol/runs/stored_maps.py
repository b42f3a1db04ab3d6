"""A run's stored heatmaps, by image id."""

from collections.abc import Iterator, Mapping

import numpy as np

from xaiwsol.data.ids import Ids
from xaiwsol.data.samples import Key
from xaiwsol.runs.store.heatmaps import Run


class StoredMaps(Mapping[str | Key, np.ndarray]):
    """Each map as its method made it. An image with several classes goes by `(id, class)`."""

    def __init__(self, run: Run) -> None:
        self._index = run.index()
        self._keys: dict[str, list[Key]] = {}
        for key in sorted(self._index.entries):
            self._keys.setdefault(key[0], []).append(key)
        self._ids = Ids(self._keys)

    def __getitem__(self, image: str | Key) -> np.ndarray:
        if isinstance(image, str):
            keys = [key for meaning in self._ids.meanings(image) for key in self._keys[meaning]]
        else:
            keys = [image] if image in self._index.entries else []
        if len(keys) != 1:
            raise KeyError(f"{image} may mean {keys}" if keys else image)
        return self._index.map(keys[0])

    def __iter__(self) -> Iterator[str | Key]:
        for image, keys in self._keys.items():
            yield from keys if len(keys) > 1 else [image]

    def __len__(self) -> int:
        return len(self._index.entries)
