"""From annotations in any format to checked samples."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from xaiwsol.data import fixations, images
from xaiwsol.data.annotations import splits
from xaiwsol.data.annotations.formats import mask_folder
from xaiwsol.data.annotations.labels import mapped, read_label_map
from xaiwsol.data.annotations.layouts import Reader, reader_of
from xaiwsol.data.annotations.listed import Listed
from xaiwsol.data.annotations.mask_files.objects import read_mask_files
from xaiwsol.data.annotations.mask_files.values import MaskValues
from xaiwsol.data.annotations.placing import Placing, as_samples, check_sized, shows_stored_pixels
from xaiwsol.data.ids import Ids
from xaiwsol.data.limits import MAX_ID_LENGTH, MAX_OBJECTS
from xaiwsol.data.orientation import NO_TURN
from xaiwsol.data.samples import FRAME, Sample
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.threads import batched, ordered_map

_USUAL_PHOTO_FOLDERS = "images", "JPEGImages", "101_ObjectCategories", "val"


@dataclass(frozen=True)
class Annotations:
    path: Path
    labels: Path | None = None  # a table from the labels to the model's classes
    split: str | None = None  # train, val, test or all; by default the held-out images
    mask_values: MaskValues | None = None

    @cached_property
    def reader(self) -> Reader:
        return reader_of(self.path)

    @property
    def mask_folder(self) -> Path | None:
        """The path, if it is a folder of masks, which must not be taken for the photos."""
        return self.path if self.reader is mask_folder.read else None


class Annotated(list[Sample]):
    """Samples, with the photo of each image that has one."""

    photos: dict[str, Path]


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Collecting cycles among a million new records, which have none, doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read_annotations(
    source: Annotations,
    photos: Path | None = None,
    *,
    frame: int = FRAME,
    by_label: bool = False,
    limit: int | None = None,
    only: Sequence[str] | None = None,
    upright: bool = True,
    wanted: Callable[[str], bool] | None = None,
    skip_absent: bool = False,
    note: Callable[[str], None] | None = None,
) -> Annotated:
    """The samples, in the annotations' order, or those of the images in `only` under those ids.

    Photos that can be found check the stated sizes, and give those that are not stated. Without
    `upright`, boxes on a turned photo's stored pixels stay there. `wanted` is asked about each
    label, as mapped, and only the objects that it accepts are truth; one with no label has "".
    `skip_absent` passes over images that are not in `photos`. `note` hears of what is left out.
    """
    with _gc_paused():
        everything = _listed(source, photos)
        if only is not None and not source.split:
            listed = splits.split_holding(everything, only)
        else:
            listed, split = splits.in_split(everything, source.split, source.path)
            if note and not source.split and len(listed) < len(everything):
                note(f"Only the {split} split of {source.path} is taken; --split chooses another.")
        files = _photo_files(source, listed, photos, skip_absent)
        if skip_absent:
            listed = [item for item in listed if item.image in files]
            if not listed:
                raise InputError(f"{source.path} lists none of the photos in {photos}.")
        whole_set = _merged(listed, files)
        listed = whole_set[:limit]
        if only is not None:
            listed = _chosen(listed, only, files, source.path)

        instances = [instance for item in listed for instance in item.instances]
        with_masks = bool(instances) and all(i.mask or i.file for i in instances)
        by_class = by_label or bool(wanted)
        numbered = bool(source.labels)
        read_mask_files(listed, everything, frame, source.mask_values, by_class, numbered)
        labels = read_label_map(source.labels, _labels(everything)) if source.labels else {}
        placing = Placing(labels, frame, with_masks, by_label, upright, wanted and cache(wanted))
        samples = Annotated(_placed(listed, whole_set, files, placing))
        samples.photos = files
    if listed[0].fixations:
        points = {item.image: item.fixations for item in listed}
        if (left_out := fixations.check(points, samples, source.path)) and note:
            note(left_out)
    elif not any(sample.boxes for sample in samples):
        names = sorted({mapped(label, labels) for label in _labels(listed)})
        if wanted and not any(map(wanted, names)):
            shown = some(names, 6)
            hint = f"the labels are {shown} (see --labels)" if names else "none has a label"
            raise InputError(f"{source.path} has no object of that class on these images; {hint}.")
        raise InputError(f"{source.path} has no object on any of these images.")
    return samples


def _listed(source: Annotations, photos: Path | None) -> list[Listed]:
    listed = source.reader(source.path, photos)
    if not listed:
        raise InputError(f"{source.path} lists no images.")
    for item in listed:
        if len(item.image) > MAX_ID_LENGTH:
            raise item.error(f"the id is over the limit of {MAX_ID_LENGTH:,} characters")
    if source.mask_values and not any(i.file for item in listed for i in item.instances):
        raise UsageError(f"{source.path} has no mask files. Leave out --mask-values.")
    return listed


def _labels(listed: Sequence[Listed]) -> set[str]:
    return {instance.label for item in listed for instance in item.instances} - {""}


def _photo_files(
    source: Annotations, listed: Sequence[Listed], photos: Path | None, skip_absent: bool
) -> dict[str, Path]:
    if photos is None and not all(item.size for item in listed):
        bases = source.path, source.path.parent
        nearby = (base / name for base in bases for name in _USUAL_PHOTO_FOLDERS)
        photos = next(filter(Path.is_dir, nearby), None)
    ids = list(dict.fromkeys(item.image for item in listed))
    pair = images.pair_given if skip_absent else images.pair
    return pair(ids, photos, source.mask_folder) if photos else {}


def _placed(
    listed: list[Listed], whole_set: list[Listed], files: Mapping[str, Path], placing: Placing
) -> list[Sample]:
    @cache
    def set_on_stored_pixels() -> bool:
        """Sizes cannot show a half turn, so it goes by the set's quarter-turned photos."""
        photos = ((item, _header(files.get(item.image))) for item in whole_set)
        verdicts = {shows_stored_pixels(item, photo) for item, photo in photos if photo}
        return verdicts - {None} == {True}

    def place(items: Sequence[Listed]) -> list[Sample]:
        samples = []
        for item in items:
            if len(item.instances) > MAX_OBJECTS:
                raise item.error(f"{item.image} has more objects than the limit of {MAX_OBJECTS:,}")
            if not (file := files.get(item.image)):
                check_sized(item)
            photo = _header(file)
            if photo and photo.turn != NO_TURN and item.on_stored_pixels is None:
                item.on_stored_pixels = set_on_stored_pixels()
            samples += as_samples(item, photo, placing)
        return samples

    pieces = ordered_map(place, batched(listed, 64)) if placing.with_masks else [place(listed)]
    return [sample for piece in pieces for sample in piece]


def _header(photo: Path | None) -> images.Header | None:
    try:
        return images.header(photo) if photo else None
    except InputError:  # it is named when it is to be decoded, and costs only itself
        return None


def _merged(listed: Sequence[Listed], files: Mapping[str, Path]) -> list[Listed]:
    """One entry for each image, however its rows spell its id."""
    merged: dict[object, Listed] = {}
    for item in listed:
        first = merged.setdefault(files.get(item.image, item.image), item)
        if first is not item:
            if first.size and item.size and first.size != item.size:
                raise item.error(f"{item.image} already has another size")
            first.size = first.size or item.size
            first.instances += item.instances
            first.fixations += item.fixations
            first.ignore_files += item.ignore_files
    return list(merged.values())


def _chosen(
    listed: Sequence[Listed], only: Sequence[str], files: dict[str, Path], path: Path
) -> list[Listed]:
    by_id = {item.image: item for item in listed}
    ids = Ids(by_id)
    meanings = {image: ids.meanings(image) for image in only}
    if missing := [image for image, names in meanings.items() if len(names) != 1]:
        raise InputError(
            f"{path} has no single entry for {some(missing)}. Give the run's own annotations."
        )
    names = {image: name for image, (name,) in meanings.items()}
    if shared := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise InputError(
            f"In {path}, {some(shared)} may mean several of the run's images. Add the folders."
        )
    for image, name in names.items():
        by_id[name].image = image
        if name in files:
            files[image] = files[name]
    return [by_id[name] for name in names.values()]
