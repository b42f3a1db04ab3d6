"""Run names: which are allowed, how they are selected, and their folders."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote

from xaiwsol.errors import UsageError, unknown
from xaiwsol.runs.identity import Identity


def check_name(name: str) -> None:
    parts = name.split("/")
    if not name.isprintable() or any(not p or p != p.strip() or p[0] == "." for p in parts):
        raise UsageError(
            f"{name!r} cannot name a run. Each part between slashes must be printable, and must "
            "not be empty, start with a dot, or start or end with a space."
        )
    if len(folder_name(name)) > 240:
        raise UsageError(f"The run name '{name}' is too long. Choose a shorter --name.")


def folder_name(name: str) -> str:
    return quote(name, errors="surrogateescape").replace("/", "+")


def run_name(folder: str) -> str:
    return unquote(folder.replace("+", "/"))


def group_of(name: str, identity: Identity) -> str:
    """The NAME of `NAME/METHOD/LAYER`, `NAME/METHOD` or `NAME`."""
    return name.rsplit("/", bool(identity.method) + bool(identity.layer))[0]


def cell_of(name: str, identity: Identity) -> str:
    """The `METHOD/LAYER` or `METHOD` behind NAME; of an import, what follows its first part."""
    if identity.method:
        return name.removeprefix(f"{group_of(name, identity)}/")
    return name.partition("/")[2] or name


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted so that epoch-2 comes before epoch-10."""
    return sorted(
        set(names),
        key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name).split("/"), name),
    )


def select(patterns: Sequence[str], names: Iterable[str]) -> list[str]:
    """The runs that the patterns mean: a name, a prefix of whole parts, or else a glob."""
    known = in_order(names)
    chosen: list[str] = []
    for pattern in patterns:
        prefix = pattern.rstrip("/")
        matches = [name for name in known if f"{name}/".startswith(f"{prefix}/")]
        if not (matches := matches or [n for n in known if fnmatchcase(f"{n}/", f"{prefix}/*")]):
            raise unknown("run", pattern, known)
        chosen += matches
    return list(dict.fromkeys(chosen)) if patterns else known


def select_one(pattern: str, names: Iterable[str]) -> str:
    matches = select([pattern], names)
    if pattern in matches:
        return pattern
    if len(matches) > 1:
        raise UsageError(
            f"'{pattern}' matches {len(matches)} runs. Name one, such as {matches[0]}."
        )
    return matches[0]
