"""Hashes of a user's method, by which its run notices that it has changed."""

import ast
import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
_LIBRARIES.append(str(Path(__file__).parent))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _is_installed(file: Path | None) -> bool:
    return bool(file and any(map(file.is_relative_to, _LIBRARIES)))


def file_hash(module: ModuleType) -> str:
    return _hash(file.read_bytes() if (file := _source_of(module.__name__)) else b"")


def imports_hash(module: ModuleType) -> str:
    """A hash of the user's files that a module imports, also through others or inside functions.

    Installed libraries do not count, apart from the module's own package.
    """
    package = module.__name__.partition(".")[0]
    files = {module.__name__: file} if (file := _source_of(module.__name__)) else {}
    waiting = list(files)
    for importer in waiting:
        for name in _imported_names(importer, files[importer]):
            file = None if name in files else _source_of(name)
            if file and (not _is_installed(file) or name.partition(".")[0] == package):
                files[name] = file
                waiting.append(name)
    return _hash(repr(sorted(files[name].read_bytes() for name in waiting[1:])).encode())


def function_hash(function: object) -> str:
    """A hash of a live function: its bytecode, and the values and functions that it reads."""
    return _hash(repr(_described(function, [])).encode())


def _described(value: Any, above: list[int]) -> Any:
    def parts(*items: Any) -> list[Any]:
        return [_described(item, [*above, id(value)]) for item in items]

    if id(value) in above or isinstance(value, str | bytes | int | float | Path | None):
        return None if id(value) in above else value
    if hasattr(value, "shape") and hasattr(value, "tolist") and not inspect.isclass(value):
        return _hash(repr(value.tolist()).encode())  # an array or a tensor
    if isinstance(value, dict | set | frozenset | list | tuple):
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        return parts(*(value.items() if isinstance(value, dict) else items))
    if isinstance(value, partial):
        return parts(value.func, value.args, value.keywords)
    if isinstance(value, CodeType):
        return parts(value.co_code, value.co_names, *value.co_consts)
    if inspect.ismethod(value):
        return parts(value.__func__, value.__self__)
    if inspect.ismodule(value):
        file = _source_of(value.__name__)
        return value.__name__ if _is_installed(file) else [file_hash(value), imports_hash(value)]
    if hasattr(value, "__qualname__") and _is_installed(_source_of(str(value.__module__))):
        return value.__qualname__
    if inspect.isfunction(value):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        scope = value.__globals__ | {name: cell.cell_contents for name, cell in cells}
        read = [scope.get(name) for name in _names_read(value.__code__)]
        return parts(value.__code__, value.__defaults__, value.__kwdefaults__, *read)
    if inspect.isclass(value):
        return parts(value.__name__, *filter(inspect.isfunction, vars(value).values()))
    return parts(type(value), getattr(value, "__dict__", None))


def _names_read(code: CodeType) -> list[str]:
    """Its outer variables, less those that it counts or collects in."""
    read, written = [], set()
    for step, following in pairwise(dis.get_instructions(code)):
        if isinstance(step.argval, CodeType):
            read += _names_read(step.argval)
        elif step.opname.endswith(("_GLOBAL", "_DEREF")):
            read.append(step.argval)
            if step.opname.startswith("STORE") or following.argval in ("append", "extend"):
                written.add(step.argval)
    return [name for name in dict.fromkeys(read) if name not in written]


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
