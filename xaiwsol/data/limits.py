"""How large a user's data may be. Each limit is well above real use."""

from xaiwsol.data.samples import Size
from xaiwsol.errors import InputError

MAX_BYTES = 2**31  # of any file
MAX_XML_BYTES = 2**26  # of one image's annotations
MAX_YAML_BYTES = 2**22
MAX_MAT_BYTES = 2**18  # Caltech's take 1 kB, and unpack to a thousand times their size at most
MAX_UNPACKED_BYTES = 2**37  # of an archive of maps, with the archives in it
MAX_LINES = 20_000_000
MAX_ID_LENGTH = 1024
MAX_PIXELS = 2**28  # of a photo or a mask
MAX_MAP_PIXELS = 2**26
MAX_OBJECTS = 50_000  # in one image
MAX_MASK_VALUES = 2**16 - 1  # in one file
MAX_MASK_CLASSES = 4096  # in one file, where each value is a class
MAX_POINTS = 100_000  # in one object's polygons
MAX_RUNS = 10_000_000  # in one object's run lengths


def check_bytes(count: int, most: int, name: object) -> None:
    if count > most:
        bits, unit = (30, "GB") if most >> 30 else (20, "MB") if most >> 20 else (10, "kB")
        raise InputError(f"{name} is larger than the limit of {most >> bits} {unit}.")


def check_pixels(size: Size, name: object, most: int = MAX_PIXELS) -> None:
    if size[0] * size[1] > most:
        raise InputError(
            f"{name} has {size[0]}×{size[1]} pixels, over the limit of {most:,}. Shrink it."
        )
