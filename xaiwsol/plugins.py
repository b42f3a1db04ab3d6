"""Running the code that a user names as `file.py:function`."""

import ast
import hashlib
import importlib.util
import inspect
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import ModuleType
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


def code_file(spec: str) -> Path | None:
    return Path(spec.rpartition(":")[0]) if is_users_code(spec) else None


def imports_hash(module: ModuleType) -> str:
    """A hash of the user's files that a module imports, also through others or inside functions.

    Installed libraries do not count, apart from the module's own package.
    """
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    libraries.append(str(Path(__file__).parent))
    package = module.__name__.partition(".")[0]
    files = {module.__name__: file} if (file := _source_of(module.__name__)) else {}
    waiting = list(files)
    for importer in waiting:
        for name in _imported_names(importer, files[importer]):
            if name not in files and (file := _source_of(name)):
                installed = any(map(file.is_relative_to, libraries))
                if not installed or name.partition(".")[0] == package:
                    files[name] = file
                    waiting.append(name)
    contents = sorted(files[name].read_bytes() for name in waiting[1:])
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:24]


def _imported_names(name: str, file: Path) -> Iterator[str]:
    """What its statements name, and what it holds, which may have been imported in other ways."""
    package = name.split(".")[: None if file.stem == "__init__" else -1]
    with suppress(SyntaxError, ValueError):  # then it has never been imported, or is compiled
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) + 1 - node.level] if node.level else []
                yield (source := ".".join(filter(None, [*base, node.module])))
                yield from (f"{source}.{alias.name}" for alias in node.names)
    yield ".".join(package)
    for value in list(vars(sys.modules[name]).values()) if name in sys.modules else ():
        if inspect.ismodule(value):
            yield value.__name__
        elif inspect.isfunction(value) or inspect.isclass(value):
            yield str(value.__module__)


def _source_of(name: str) -> Path | None:
    """The file that an import of that name reads. Nothing is imported to find it."""
    file = getattr(sys.modules.get(name), "__file__", None)
    if file and Path(file).is_file():
        return Path(file)
    stems = (Path(folder, *name.split(".")) for folder in sys.path if name)
    files = (file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py"))
    return next(filter(Path.is_file, files), None)
