"""Write-once HDF5 files with checksums."""

import errno
import io
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.errors import InputError, check_version

FORMAT_VERSION = 1
_CHUNK_BYTES = 2**20
# These say nothing about the file, which must not be set aside for them.
_OF_THE_MACHINE = {
    getattr(errno, name)
    for name in ("EACCES", "EPERM", "EMFILE", "ENFILE", "ENOMEM", "ESTALE", "ETIMEDOUT")
}


class DamagedError(InputError):
    pass


def pack(arrays: Mapping[str, np.ndarray], compress: bool = False) -> memoryview:
    """A file's content. HDF5 does not recover from a full disk, and a plain write does."""
    import h5py

    image = io.BytesIO()
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, array in arrays.items():
            if array.size:
                # Even chunks, as the last takes a whole one's room.
                rows = math.ceil(len(array) / math.ceil(array.nbytes / _CHUNK_BYTES))
                file.create_dataset(
                    name,
                    data=array,
                    chunks=(rows, *array.shape[1:]),
                    fletcher32=True,
                    compression=1 if compress else None,
                )
            else:
                file[name] = array
    return image.getbuffer()


@contextmanager
def read(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            check_version(path, file.attrs["format_version"], FORMAT_VERSION)
            yield file
    except (OSError, KeyError, RuntimeError) as error:  # h5py raises each for a broken file
        if getattr(error, "errno", None) in _OF_THE_MACHINE:
            raise
        raise DamagedError(f"{path} is damaged. Repeat the command that made the run.") from error


def verify(path: Path) -> None:
    """Hold every array to its checksums."""
    import h5py

    with read(path) as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            if isinstance(file[name], h5py.Dataset):
                file[name][()]


def encode(texts: Iterable[str]) -> np.ndarray:
    """Fixed-width bytes, because HDF5 cannot checksum strings of varying length."""
    return np.array([text.encode(errors="surrogateescape") for text in texts], np.bytes_)


def decode(dataset: Any) -> list[str]:
    return [text.decode(errors="surrogateescape") for text in dataset[:].tolist()]
