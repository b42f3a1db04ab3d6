"""A data set's own split into training, validation and test images."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from xaiwsol.data.annotations.listed import Listed
from xaiwsol.data.ids import Ids
from xaiwsol.data.limits import MAX_ID_LENGTH
from xaiwsol.data.text import read_lines
from xaiwsol.errors import InputError, UsageError, some

_NAME = re.compile(r"(train|val|test)(?:val|ing|id|idation)?(20\d\d)?", re.IGNORECASE)
_HELD_OUT = "test", "val"


def split_named(name: str) -> str | None:
    """`train`, `val` or `test`, for a name such as `Training`, `valid` or `val2017`."""
    return match[1].lower() if (match := _NAME.fullmatch(name)) else None


def is_list(file: Path) -> bool:
    """Whether it lists a split, as `val.txt` does. `test2017.txt` may be an image's own file."""
    return file.suffix == ".txt" and file.stem.isalpha() and bool(split_named(file.stem))


def mark_from_lists(listed: Sequence[Listed], folder: Path) -> None:
    """Set the images' splits by the folder's name, or lists such as `val.txt` in or beside it."""
    folder = folder.absolute()
    if split := split_named(folder.name) or split_named(folder.parent.name):
        for item in listed:
            item.splits = (split,)
        return
    sets = "Segmentation" if folder.name.startswith("Segmentation") else "Main"
    lists = (
        _lists(filter(is_list, folder.glob("*.txt")))
        or _lists(folder.parent.glob("*.txt"))
        or _lists(folder.parent.glob(f"ImageSets/{sets}/*.txt"))
        or _lists(folder.parent.glob(f"ImageSets/{sets}/*_*.txt"), of_classes=True)
    )
    by_id = {item.image: item for item in listed}
    ids = Ids(by_id)
    for split, path in lists:
        for line in filter(None, (line.strip()[:MAX_ID_LENGTH] for line in read_lines(path))):
            # YOLO's lists name the photo, in its own tree; Pets' and VOC's add columns.
            spellings = line, line.rpartition("images/")[2], line.split()[0]
            meanings: list[str] = next(filter(None, map(ids.meanings, spellings)), [])
            if len(meanings) == 1 and split not in by_id[meanings[0]].splits:
                by_id[meanings[0]].splits += (split,)


def _lists(paths: Iterable[Path], of_classes: bool = False) -> list[tuple[str, Path]]:
    """Any one class's list, such as `cat_val.txt`, names all images of its split."""
    files = {}
    for path in sorted(paths):
        files[(path.stem.rpartition("_")[2] if of_classes else path.stem).lower()] = path
    if "train" in files or "val" in files:
        files.pop("trainval", None)
    return [(split, path) for stem, path in files.items() if (split := split_named(stem))]


def _from_folders(images: Iterable[str]) -> dict[str, set[str]]:
    """Each split's images, if every image is in a split's folder: `train` alone may be a class."""
    of_folder: dict[str, str | None] = {}
    members = defaultdict(set)
    for image in images:
        if (folder := image.rpartition("/")[0]) not in of_folder:
            of_folder[folder] = next(filter(None, map(split_named, folder.split("/"))), None)
        if not (split := of_folder[folder]):
            return {}
        members[split].add(image)
    return members


def _members(listed: Sequence[Listed]) -> dict[str, set[str]]:
    members = defaultdict(set)
    for item in listed:
        for split in item.splits:
            members[split].add(item.image)
    return members or _from_folders(item.image for item in listed)


def has_splits(listed: Sequence[Listed]) -> bool:
    return bool(_members(listed))


def in_split(
    listed: list[Listed], asked: str | None, path: Path
) -> tuple[list[Listed], str | None]:
    """The entries of the split that was asked for, else of the held-out one, and its name."""
    members = _members(listed)
    if asked and not members:
        raise UsageError(f"{path} does not split its images. Leave out --split.")
    if asked == "all" or not members:
        return listed, None
    with_objects = {item.image for item in listed if item.instances}
    if not asked:
        # A split of an unknown name, or a misspelt one, may be the held-out one.
        known = _HELD_OUT if all(map(split_named, members)) else ()
        asked = next((s for s in known if members.get(s, set()) & with_objects), None)
        if not asked and any(images >= with_objects for images in members.values()):
            return listed, None
    if asked not in members:
        fault = f"has no {asked} images" if asked else "does not say which images are held out"
        raise InputError(
            f"{path} {fault}; its splits are {some(sorted(members), 6)}. Choose with --split, or "
            "take every image with --split all."
        )
    return [item for item in listed if item.image in members[asked]], asked


def split_holding(listed: list[Listed], images: Iterable[str]) -> list[Listed]:
    """The split that holds these images, if one does: their names may repeat in the others."""
    wanted = set(images)
    split = next((members for members in _members(listed).values() if members >= wanted), None)
    return [item for item in listed if item.image in split] if split else listed
