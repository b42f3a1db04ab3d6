"""Writes that a kill cannot leave half done."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xaiwsol.errors import InputError

ABANDONED_SECONDS = 3600
_TEMPORARY = f".{'[0-9a-f]' * 16}.tmp*"


def temporary_name(path: Path) -> Path:
    """A hidden sibling. Readers pass over names that start with a dot."""
    return path.with_name(f".{secrets.token_hex(8)}.tmp{path.suffix[:8]}")


@contextmanager
def atomic(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, then sync it and rename it to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_name(path)
    try:
        yield temporary
        if sync:
            _sync(temporary)
        temporary.replace(path)
        if sync:
            _sync(path.parent)
    except OSError as error:
        if error.errno and str(error.filename or temporary).startswith(str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        _delete(temporary)


def sweep(folder: Path) -> None:
    """Delete the temporary files that killed processes have left."""
    for path in folder.glob(_TEMPORARY):
        with suppress(OSError):  # another process may be sweeping too
            if time.time() - path.stat().st_ctime > ABANDONED_SECONDS:
                _delete(path)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def check_space(path: Path, needed: int) -> None:
    """Tell before the work, and not after it, that its result could not be kept."""
    existing = next(p for p in (path, *path.absolute().parents) if p.exists())
    if needed and not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is read-only. Choose another folder.")
    free = shutil.disk_usage(existing).free
    if needed > free:
        raise InputError(
            f"{path} needs about {needed / 1e6:,.0f} MB, and its disk has {free / 1e6:,.0f} MB "
            "free. Free some space, or choose another folder."
        )
