"""What the values in a set of mask files mean. One file alone may look unlike its set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xaiwsol.data.annotations.mask_files.drawings import Drawing
from xaiwsol.data.annotations.mask_files.looks import Look
from xaiwsol.data.annotations.mask_files.values import COLOUR, MaskValues, Role, value_name
from xaiwsol.errors import InputError, some

_VOID = 255
_VOID_COLOUR = COLOUR + 0xE0E0C0  # index 255 of PASCAL VOC's palette


class Meaning(NamedTuple):
    soft: frozenset[Look]  # the looks of the files that have soft edges
    mask_values: MaskValues | None
    void: int | None = None
    has_classes: bool = False  # objects have several values

    def roles(self, drawing: Drawing) -> tuple[np.ndarray, np.ndarray]:
        """Which of the drawing's values are an object's, and which are ignored."""
        values = drawing.values
        soft = drawing.look in self.soft
        if not (mask_values := self.mask_values):
            if soft:
                return 2 * values > drawing.top, np.zeros(len(values), bool)
            return (values != 0) & (values != self.void), values == self.void
        if soft:  # an unnamed value counts as the nearer of 0 and the top
            named = list(map(mask_values.names, values.tolist()))
            values = np.where(named, values, (2 * values > drawing.top) * drawing.top)
        roles = np.array(list(map(mask_values.role, values.tolist())))
        return roles == Role.OBJECT, roles == Role.IGNORE


def meaning_of(drawings: Sequence[Drawing], mask_values: MaskValues | None) -> Meaning:
    looks = {drawing.look for drawing in drawings}
    soft = {Look.SOFT} if Look.NUMBERS in looks else {Look.SOFT, Look.RATHER_SOFT}
    if mask_values:
        soft = {Look.SOFT}
    elif Look.SOFT in looks and Look.NUMBERS not in looks:
        soft |= {Look.RATHER_NUMBERS, Look.EITHER}
    elif Look.NUMBERS not in looks and Look.EITHER in looks:
        raise _unclear([d for d in drawings if d.look is Look.EITHER], "edges or classes")
    hard = [drawing for drawing in drawings if drawing.look not in soft]
    values = {value for drawing in hard for value in drawing.values.tolist()}
    if mask_values:
        objects = [value for value in values if mask_values.role(value) is Role.OBJECT]
        return Meaning(frozenset(soft), mask_values, has_classes=len(objects) > 1)

    varied = [drawing for drawing in hard if len(drawing.values) > 1]
    if 2 * len(full := [d for d in varied if 0 not in d.values]) > len(varied):
        raise _unclear(full, "object or background, as none is 0")
    numbered = [drawing for drawing in hard if drawing.look is not Look.BINARY]
    if extreme := [d for d in numbered if d.values[0] < 0 or d.values[-1] == 65535]:
        raise _unclear(extreme, "objects or void")
    if max(values, default=0) >= COLOUR:
        void: int | None = _VOID_COLOUR if len(values - {0}) > 1 else None
    else:
        void = _void(hard, values, soft_count=len(drawings) - len(hard))
    # Binary masks from two sources, of 1 and of 255, are no two classes.
    classes = values - {0, void} if void else values - {0, _VOID}
    return Meaning(frozenset(soft), None, void, len(classes) > 1)


def _void(hard: Sequence[Drawing], values: set[int], soft_count: int) -> int | None:
    """255 is void beside class numbers, and else the object."""
    numbers = values - {0, _VOID}
    if _VOID not in values or not numbers or 256 in values:
        return None
    having = [drawing for drawing in hard if _VOID in drawing.values]
    beside = [drawing for drawing in having if drawing.look is not Look.BINARY]
    alone = len(having) - len(beside)
    if not beside and len(numbers) == 1:
        return None
    # Tones, such as a trimap's 128, are high and far apart.
    are_classes = 254 not in numbers and max(numbers) < max(100, 4 * len(numbers))
    if not beside or not are_classes or 2 * (alone + soft_count) > len(hard) + soft_count:
        raise _unclear(beside + list(hard), "classes with 255 as void, or tones with 255 as object")
    return _VOID


def _unclear(drawings: Sequence[Drawing], readings: str) -> InputError:
    values = sorted({value for drawing in drawings for value in drawing.values.tolist()})
    return InputError(
        f"Masks such as {drawings[0].path} hold the values "
        f"{some(list(map(value_name, values)), 12)}, which may be {readings}. Say which is which "
        "with --mask-values, as in object=1,ignore=3 for a trimap of the Oxford pets."
    )
