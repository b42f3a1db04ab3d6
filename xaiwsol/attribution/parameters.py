"""A method's parameters: the keyword arguments of its function, with any limits annotated."""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

from xaiwsol.errors import UsageError

Setting = bool | int | float | str | None
REQUIRED: Any = inspect.Parameter.empty
_WORDS = {"true": True, "false": False, "none": None}
_TYPES = {"bool": bool, "int": int, "float": float, "str": str}


class Between(NamedTuple):
    least: float = -math.inf
    most: float = math.inf


class Parameter(NamedTuple):
    name: str
    default: Setting  # or REQUIRED
    kind: type | None  # with none, a text is read as what it looks like
    limits: Between = Between()

    def parse(self, given: Any) -> Setting:
        """From a text or a Python value."""
        value = given.item() if hasattr(given, "item") else given
        if isinstance(value, str) and self.kind is not str:
            value = _literal(value)
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if is_number and self.kind in (int, float, Real, None):
            is_within = math.isfinite(value) and self.limits.least <= value <= self.limits.most
            if is_within and (self.kind is not int or value % 1 == 0):
                return self.kind(value) if self.kind in (int, float) else value
        elif isinstance(value, str) and self.kind in (str, None):
            if value.isprintable() and not set(value) & set("/@"):
                return value
        elif isinstance(value, bool) and self.kind in (bool, None):
            return value
        elif value is None and self.default is None:
            return None
        raise UsageError(f"The parameter {self.name} takes {self.takes}, not {given}.")

    @property
    def takes(self) -> str:
        kinds: dict[type | None, str] = {
            bool: "true or false",
            int: "a whole number",
            float: "a number",
            Real: "a number",
            str: "a text without / and @",
            None: "a number, true, false, or a text without / and @",
        }
        limits = " from {:g} to {:g}".format(*self.limits) * (self.limits != Between())
        return kinds[self.kind] + limits

    def __str__(self) -> str:
        return self.name if self.default is REQUIRED else f"{self.name}={as_text(self.default)}"


def _literal(text: str) -> Setting:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return _WORDS.get(text.lower(), text)


def as_text(value: Setting) -> str:
    """The same for 1 and 1.0, so that one setting has one run."""
    if isinstance(value, str):
        return value
    return f"{value:z}".removesuffix(".0") if isinstance(value, float) else str(value).lower()


def parameters_of(function: Callable[..., Any], fixed: int) -> tuple[Parameter, ...]:
    """Its arguments behind the first `fixed`, where they are plain values."""
    parameters = []
    for argument in list(inspect.signature(function).parameters.values())[fixed:]:
        default, annotation = argument.default, argument.annotation
        is_named = argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
        if is_named and (default is REQUIRED or isinstance(default, Setting)):
            limits = [x for x in getattr(annotation, "__metadata__", ()) if isinstance(x, Between)]
            kind = _kind(annotation.__origin__ if limits else annotation, default)
            parameters.append(Parameter(argument.name, default, kind, *limits))
    return tuple(parameters)


def _kind(annotation: Any, default: Setting) -> type | None:
    if stated := _TYPES.get(getattr(annotation, "__name__", str(annotation))):
        return stated
    if type(default) is int:  # an unannotated `power=1` may well take 0.5
        return Real
    return (
        None
        if default is None or default is REQUIRED
        else _TYPES.get(type(default).__name__, float)
    )
