"""Checking the arguments of public functions, which come as text from the command line."""

import math
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from xaiwsol.errors import UsageError, unknown

PathName = str | os.PathLike[str]
Several = Any  # one value, a list of them, or a text with commas between them
LONGEST_SIDE = 4096  # of the frame, and of a model's input


def listed(values: Several, separator: str | None = ",") -> list[Any]:
    if isinstance(values, str) and separator:
        if not (words := [word.strip() for word in values.split(separator) if word.strip()]):
            raise UsageError("A list of values is empty.")
        return words
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, Iterable) and not isinstance(values, str):
        return [value for item in values for value in listed(item, separator)]
    return [] if values is None else [values]


def names(values: Several, separator: str | None = ",") -> list[str]:
    return list(dict.fromkeys(map(str, listed(values, separator))))


def number(option: str, value: Any, least: float = -math.inf, below: float = math.inf) -> float:
    try:
        if math.isfinite(converted := float(value)) and least <= converted < below:
            return converted
    except (TypeError, ValueError):
        pass
    limits = f" from {least:g}" * (least > -math.inf) + f" to below {below:g}" * (below < math.inf)
    raise UsageError(f"{option} takes a number{limits}, not {value}.")


def numbers(option: str, values: Several, separator: str = ",") -> tuple[float, ...]:
    return tuple(number(option, value) for value in listed(values, separator))


def whole(option: str, value: Any, least: int = 1, most: int = 2**31) -> Any:
    """None stays None."""
    if value is not None and (number(option, value) % 1 or not least <= float(value) <= most):
        raise UsageError(f"{option} takes a whole number from {least} to {most}, not {value}.")
    return None if value is None else int(float(value))


def one_of(kind: str, value: str, choices: Collection[str]) -> str:
    if value.lower() not in choices:
        raise unknown(kind, value, choices)
    return value.lower()


def path(value: PathName | None) -> Any:
    return None if value is None else Path(value)


def existing(value: PathName | None, kind: str = "file or folder") -> Any:
    """The path of a "file", a "folder" or either. None stays None."""
    if (given := path(value)) and not given.exists():
        raise UsageError(f"The {kind} {given} does not exist.")
    if given and ("folder" if given.is_dir() else "file") not in kind:
        raise UsageError(f"{given} is not a {kind}.")
    return given


def frame_side(value: Any) -> int:
    return whole("--frame", value, 16, LONGEST_SIDE)


def input_size(value: Several) -> tuple[int, int] | None:
    """From N, WIDTHxHEIGHT or (width, height) to height and width."""
    sides = listed(re.sub("[X×]", "x", value) if isinstance(value, str) else value, "x")
    if len(sides) > 2:
        raise UsageError("--input-size takes N or WIDTHxHEIGHT.")
    sides = [whole("--input-size", side, 8, LONGEST_SIDE) for side in sides]
    return (sides[-1], sides[0]) if sides else None


def tones(value: Several) -> tuple[float, float] | None:
    ends = numbers("--tones", value)
    if ends and not len(ends) == len(set(ends)) == 2:
        raise UsageError("--tones takes the values of black and white, such as 0,4095.")
    return (ends[0], ends[1]) if ends else None


def shard(value: Several) -> tuple[int, int]:
    parts = [whole("--shard", part, 0) for part in listed(value, "/")] or [0, 1]
    if len(parts) != 2 or parts[0] >= parts[1]:
        raise UsageError("--shard takes I/N, with I from 0 to N - 1, such as 0/4.")
    return parts[0], parts[1]


def schedule(option: str, value: Several) -> tuple[float, float]:
    ends = numbers(option, value, ":")
    if len(ends) not in (1, 2) or min(ends) < 0:
        raise UsageError(f"{option} takes a number from 0, or START:END, such as 0:5.")
    return ends[0], ends[-1]


def renamings(values: Mapping[str, str] | Several) -> dict[str, str]:
    """From a dict, or from texts of OLD=NEW."""
    if isinstance(values, Mapping):
        return {str(old): str(new) for old, new in values.items()}
    renamed: dict[str, str] = {}
    for text in names(values, None):
        old, sign, new = text.partition("=")
        if not sign or renamed.setdefault(old.strip(), new.strip()) != new.strip():
            raise UsageError(f"--rename takes OLD=NEW, once for each name, and not {text}.")
    return renamed


def parameters(values: Mapping[str, Several] | Several) -> dict[str, list[Any]]:
    """From a dict, or from texts of NAME=V1,V2."""
    if isinstance(values, Mapping):
        pairs = [(str(name), listed(v, None) or [v]) for name, v in values.items()]
    else:
        pairs = []
        for text in names(values, None):
            name, _, written = text.partition("=")
            if "=" in written or not written.strip():
                raise UsageError(f"--param takes one NAME=V1,V2, not {text}. It may be repeated.")
            pairs.append((name.strip(), listed(written)))
    asked: dict[str, list[Any]] = {}
    for name, given in pairs:
        asked.setdefault(name, []).extend(given)
    return asked
