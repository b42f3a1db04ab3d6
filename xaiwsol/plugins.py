"""Running the code that a user names as `file.py:function`."""

import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from xaiwsol.errors import InputError, unknown


def is_users_code(spec: str) -> bool:
    return spec.rpartition(":")[0].endswith(".py")


@contextmanager
def running(spec: str) -> Iterator[None]:
    """What the code prints is no result, and what it raises is told in a line."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except Exception as error:
        name = Path(spec.rpartition(":")[0]).name
        lines = [
            f.lineno
            for f in traceback.extract_tb(error.__traceback__)
            if Path(f.filename).name == name
        ]
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{spec} failed{f' at line {lines[-1]}' if lines else ''}: {type(error).__name__}: "
            f"{cause}"
        ) from error


def load_function(spec: str) -> Callable[..., Any]:
    file, _, name = spec.rpartition(":")
    path = Path(file).resolve()
    found = importlib.util.spec_from_file_location(f"xaiwsol_user_{path.stem}", path)
    if not path.is_file() or not found or not found.loader:
        raise InputError(f"There is no file {file}.")
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    if str(path.parent) not in sys.path:  # as for a script, so that it finds its neighbours
        sys.path.append(str(path.parent))
    with running(spec):
        found.loader.exec_module(module)
    if not callable(function := getattr(module, name, None)):
        raise unknown(
            f"function in {file}:", name, (k for k, v in vars(module).items() if callable(v))
        )
    return function
