"""The photos to train and to validate on, from class folders or from annotations."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import numpy as np

from xaiwsol import messages
from xaiwsol.data.annotations.labelled import LabelledPhotos
from xaiwsol.data.annotations.reading import Annotations
from xaiwsol.data.folders import class_folders
from xaiwsol.data.images import checksum
from xaiwsol.distributed import World
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.threads import batched, ordered_map

Folders = Mapping[str, Mapping[str, Path]]  # by class, and then by id


@dataclass(frozen=True)
class Photos:
    train: Folders
    val: Folders
    checksums: Mapping[Path, int | None]
    held_out: list[str] = field(default_factory=list)  # the ids in `val`, if they were drawn


def files_of(folders: Folders) -> dict[str, Path]:
    return {image: path for photos in folders.values() for image, path in photos.items()}


def find_photos(
    root: Path,
    annotations: Annotations | None,
    val: Path | str | None,
    share: float,
    seed: int,
    world: World,
) -> Photos:
    """`val` is a folder, or the name of a split. Or else a `share` of each class is held out."""
    if annotations:
        labelled = LabelledPhotos(annotations, root, messages.note)
        train = labelled.training()
    else:
        train = class_folders(root)
    validation = (
        labelled.of_split(val) if isinstance(val, str) else class_folders(val) if val else {}
    )
    if strangers := [name for name in validation if name not in train]:
        raise InputError(f"{val} has classes that {root} lacks: {some(strangers)}.")
    paths = [*files_of(train).values(), *files_of(validation).values()]
    checksums = dict(zip(paths, _checksums(paths, world), strict=True))
    if share:
        return _holding_out(train, checksums, share, seed)
    trained_on = {_content(path, checksums) for path in files_of(train).values()}
    if both := [
        i for i, path in files_of(validation).items() if _content(path, checksums) in trained_on
    ]:
        messages.note(
            f"{len(both):,} of the validation photos are training photos too, which flatters its "
            f"figures: {some(both, 20)}."
        )
    return Photos(train, validation, checksums)


def _checksums(files: list[Path], world: World) -> list[int | None]:
    """Each process reads a share of the files."""

    def checksums(paths: list[Path]) -> list[int | None]:
        return [checksum(p.read_bytes()) if os.access(p, os.R_OK) else None for p in paths]

    pieces = ordered_map(checksums, batched(files[world.rank :: world.size], 64))
    shares = world.gather([crc for piece in pieces for crc in piece])
    return [crc for row in zip_longest(*shares) for crc in row][: len(files)]


def _content(path: Path, checksums: Mapping[Path, int | None]) -> tuple[int | None, int]:
    return checksums[path], path.stat().st_size


def _holding_out(
    folders: Folders, checksums: Mapping[Path, int | None], share: float, seed: int
) -> Photos:
    """Each class keeps a photo to train on. One that has a copy stays, or it would be in both."""
    contents = {path: _content(path, checksums) for path in files_of(folders).values()}
    copies = Counter(contents[path] for path in files_of(folders).values())
    random, train, val = np.random.default_rng(seed), {}, {}
    for name, photos in folders.items():
        single = [image for image, path in photos.items() if copies[contents[path]] == 1]
        count = min(max(1, round(share * len(photos))), len(photos) - 1)
        drawn = {single[row] for row in random.permutation(len(single))[:count]}
        train[name] = {image: path for image, path in photos.items() if image not in drawn}
        val[name] = {image: path for image, path in photos.items() if image in drawn}
    if not (held_out := list(files_of(val))):
        raise UsageError("--hold-out needs a class with two different photos or more.")
    return Photos(train, val, checksums, held_out)
