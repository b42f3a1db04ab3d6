"""The values in mask files, and the roles that `--mask-values` gives them."""

import re
from dataclasses import dataclass
from enum import Enum
from itertools import combinations

from xaiwsol.errors import UsageError

COLOUR = 1 << 40  # added to 0xRRGGBB; a gray is its tone


def colour_value(rgb: int) -> int:
    return rgb & 255 if rgb == (rgb & 255) * 0x010101 else COLOUR + rgb


def value_name(value: int) -> str:
    return f"#{value - COLOUR:06x}" if value >= COLOUR else str(value)


class Role(Enum):
    OBJECT = "object"
    IGNORE = "ignore"
    BACKGROUND = "background"


@dataclass(frozen=True)
class MaskValues:
    """What `--mask-values` says."""

    named: tuple[tuple[range, Role], ...]
    by_colour: bool  # a palette's colours count, and not its indices

    @classmethod
    def parse(cls, text: str) -> "MaskValues":
        """From text such as `object=1,4-6,ignore=3` or `background=#ffffff`."""
        named = []
        role = None
        for word in text.lower().replace(" ", "").split(","):
            key, _, value = word.rpartition("=")
            role = next((known for known in Role if known.value == key), None) if key else role
            if not role or not (span := _span(value)):
                raise UsageError(
                    f"--mask-values cannot use '{word}'. Give object=, ignore= or background= "
                    "with numbers, ranges or colours, as in object=1,4-6,ignore=#e0e0c0."
                )
            named.append((span, role))
        if all(role is Role.IGNORE for _, role in named):
            raise UsageError("--mask-values needs object= or background= as well.")
        for (first, role), (second, other) in combinations(named, 2):
            if role is not other and (both := max(first[0], second[0])) in first and both in second:
                raise UsageError(f"--mask-values gives {value_name(both)} two meanings.")
        return cls(tuple(named), "#" in text)

    @property
    def survives_jpeg(self) -> bool:
        """Whether it names only black, white and ranges."""
        return all(span[0] in (0, 255) or len(span) > 1 for span, _ in self.named)

    def names(self, value: int) -> bool:
        return any(value in span for span, _ in self.named)

    def role(self, value: int) -> Role:
        """Unnamed values are background if the object's are named, and else the object's."""
        rest = Role.BACKGROUND if any(r is Role.OBJECT for _, r in self.named) else Role.OBJECT
        return next((role for span, role in self.named if value in span), rest)


def _span(text: str) -> range | None:
    if re.fullmatch(r"#[0-9a-f]{6}", text):
        value = colour_value(int(text[1:], 16))
        return range(value, value + 1)
    match = re.fullmatch(r"(-?\d{1,10})(?:-(\d{1,10}))?", text)
    return range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
