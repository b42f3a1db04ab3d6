"""The files that name a YOLO data set's classes."""

from pathlib import Path
from typing import NamedTuple

import yaml

from xaiwsol.data.classes import read_names
from xaiwsol.data.limits import MAX_YAML_BYTES
from xaiwsol.data.text import read_text
from xaiwsol.errors import InputError

NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels")
_YAML = (".yaml", ".yml")


class Description(NamedTuple):
    names: dict[int, str]
    has_keypoints: bool = False  # after each box, where they could pass for a polygon


def describe(folder: Path) -> Description:
    """Read the class names in the labels' folder, or in one of the two above it."""
    places = [sorted(place.iterdir()) for place in (folder, *folder.absolute().parents[:2])]
    for path in (path for paths in places for path in paths):
        if path.suffix.lower() == ".names" or path.name.lower() in NAME_FILES:
            return Description(dict(enumerate(read_names(path))))
        if path.stem in ("data", "dataset") and path.suffix in _YAML:
            return _from_yaml(path)
    for paths in places:
        if descriptions := list(filter(None, map(_from_any_yaml, paths))):
            first, *rest = descriptions
            # Of several data sets' files, none is known to be this one's.
            return first if all(other == first for other in rest) else Description({})
    return Description({})


def _from_any_yaml(path: Path) -> Description | None:
    try:
        return _from_yaml(path) if path.suffix.lower() in _YAML and path.is_file() else None
    except InputError:  # it describes something else
        return None


def _from_yaml(path: Path) -> Description:
    text = read_text(path, MAX_YAML_BYTES)
    try:
        document = yaml.load(text, yaml.BaseLoader)
        names = document["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        # Only text has `strip`, so aliases to lists, which can grow without limit, are refused.
        return Description({int(key): name.strip() for key, name in pairs}, "kpt_shape" in document)
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(f"{path} has no readable list of `names`.") from None
