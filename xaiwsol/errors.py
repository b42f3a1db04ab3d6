"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """A file, model or workspace cannot be used. The message names cause and way out.

    >>> try:
    ...     ws.score("bass")
    ... except xaiwsol.InputError as error:
    ...     print(error)
    Unknown run 'bass'. Choose from base/gradcam/3, base/gradcam/4.
    """


class UsageError(InputError):
    """An argument is wrong whatever the files hold."""


def some(names: Sequence[object], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    choices = list(known)
    if len(choices) > 24 and (close := get_close_matches(name, choices)):
        return UsageError(f"Unknown {kind} '{name}'. Did you mean {some(close)}?")
    return UsageError(
        f"Unknown {kind} '{name}'. Choose from {some(choices, 24 if len(choices) <= 24 else 4)}."
    )


def check_version(path: object, version: int, supported: int) -> None:
    if version > supported:
        raise InputError(
            f"{path} has format version {version}, and this xaiwsol reads up to {supported}. "
            "Upgrade xaiwsol."
        )
