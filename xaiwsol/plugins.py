"""Running the code that a user names as `file.py:function`."""

import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from xaiwsol.errors import InputError, unknown

LIVE = "module:"  # begins the spec of a module that was passed in from Python
_neighbours: set[str] = set()  # the modules that users' files have brought in


def code_file(spec: str) -> Path | None:
    return Path(file) if (file := spec.rpartition(":")[0]).endswith(".py") else None


def is_users_code(spec: str) -> bool:
    return bool(code_file(spec)) or spec.startswith(LIVE)


@contextmanager
def running(spec: str) -> Iterator[None]:
    """The code finds its neighbours as a script would, prints to stderr, and fails in one line."""
    file, known = code_file(spec), set(sys.modules)
    folder = str(file.resolve().parent) if file else None
    if is_added := folder and folder not in sys.path:
        sys.path.append(str(folder))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f.lineno for f in frames if file and Path(f.filename).name == file.name]
        cause = str(error).strip().partition("\n")[0]
        place = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{spec} failed{place}: {type(error).__name__}: {cause}") from error
    finally:
        if is_added:
            sys.path.remove(str(folder))
        for name in sys.modules.keys() - known if folder else ():
            stem = Path(str(folder), name.partition(".")[0])
            if str(getattr(sys.modules[name], "__file__", "")).startswith(str(stem)):
                _neighbours.add(name)


def load_function(spec: str) -> Callable[..., Any]:
    """Read anew, with its neighbours: in a notebook they may have been edited since."""
    file, _, name = spec.rpartition(":")
    path = Path(file).resolve()
    source = importlib.util.spec_from_file_location(f"xaiwsol_user_{path.stem}", path)
    if not path.is_file() or not source or not source.loader:
        raise InputError(f"There is no file {file}.")
    while _neighbours:
        sys.modules.pop(_neighbours.pop(), None)
    module = sys.modules[source.name] = importlib.util.module_from_spec(source)
    with running(spec):
        source.loader.exec_module(module)
    if not callable(function := getattr(module, name, None)):
        functions = (key for key, value in vars(module).items() if callable(value))
        raise unknown(f"function in {file}:", name, functions)
    return function
