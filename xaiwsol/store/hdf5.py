"""Write-once HDF5 files with checksums."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.errors import InputError, check_version
from xaiwsol.files import atomic

FORMAT_VERSION = 1
_CHUNK_BYTES = 2**20


class DamagedError(InputError):
    pass


def write(path: Path, arrays: Mapping[str, np.ndarray], compress: bool = False) -> None:
    import h5py

    # Built in memory: HDF5 does not recover from a full disk, and a plain write does.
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
    with atomic(path) as temporary:
        temporary.write_bytes(image.getbuffer())


@contextmanager
def read(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            check_version(path, file.attrs["format_version"], FORMAT_VERSION)
            yield file
    except PermissionError:
        raise
    except (OSError, KeyError, RuntimeError) as error:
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
