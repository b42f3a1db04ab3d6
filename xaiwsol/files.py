"""Writes that a kill cannot leave half done."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from xaiwsol.errors import InputError

ABANDONED_SECONDS = 3600
_TEMPORARY = ".{}.tmp{}"
_CANNOT_SYNC = errno.EINVAL, errno.ENOTSUP, errno.ENOSYS  # as on SMB and FUSE


def temporary_name(path: Path) -> Path:
    """A hidden sibling. Readers pass over names that start with a dot."""
    return path.with_name(_TEMPORARY.format(secrets.token_hex(8), path.suffix[:8]))


def is_temporary(path: Path) -> bool:
    return path.match(_TEMPORARY.format("[0-9a-f]" * 16, "*"))


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, none of which can be renamed onto."""
    descriptor = str(path).startswith(("/dev/fd/", "/dev/std", "/proc/self/fd/"))
    return descriptor or path.is_fifo() or path.is_char_device()


@contextmanager
def atomic(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, then sync it and rename it to `path`.

    A link or a stream is written through.
    """
    if is_stream(path):
        with TemporaryDirectory() as folder:
            yield (temporary := Path(folder, path.name))
            with path.open("ab") as stream:
                stream.write(temporary.read_bytes())
        return
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_name(target.with_name(path.name))
    try:
        yield temporary
        if sync:
            _sync(temporary)
        if target.is_file():  # a private file stays private
            with suppress(OSError):
                shutil.copymode(target, temporary)
        temporary.replace(target)
        if sync:
            _sync(target.parent)
    except OSError as error:
        if error.errno and str(error.filename or temporary).startswith(str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        delete(temporary)


def sweep(folder: Path) -> None:
    """Delete the temporary files that killed processes have left."""
    for path in filter(is_temporary, folder.glob(".*")):
        with suppress(OSError):  # another process may be sweeping too
            if time.time() - path.stat().st_ctime > ABANDONED_SECONDS:
                delete(path)


def delete(path: Path) -> None:
    """A file or a folder. Of a link, only the link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in _CANNOT_SYNC:
                raise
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
