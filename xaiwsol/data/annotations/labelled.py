"""Annotations as photos by class, for training."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from xaiwsol.data import images
from xaiwsol.data.annotations import splits
from xaiwsol.data.annotations.formats import tables
from xaiwsol.data.annotations.labels import mapped, read_label_map
from xaiwsol.data.annotations.listed import Listed
from xaiwsol.data.annotations.reading import Annotations
from xaiwsol.errors import InputError, some


def _listed(source: Annotations, root: Path) -> list[Listed]:
    if source.reader is not tables.read:
        return source.reader(source.path, root)
    if listed := tables.read_labels(source.path):
        return listed
    with suppress(InputError):
        return tables.read(source.path, root)  # Kaggle's has its labels among the boxes
    raise InputError(f"{source.path} has no rows below a header of image,label.")


class LabelledPhotos:
    def __init__(self, source: Annotations, root: Path, note: Callable[[str], None]) -> None:
        self._source, self._root, self._note = source, root, note
        self._listed = _listed(source, root)
        labels = {instance.label for item in self._listed for instance in item.instances} - {""}
        if not labels:
            raise InputError(f"{source.path} gives no photo a class, which training needs.")
        self._mapping = read_label_map(source.labels, labels) if source.labels else {}

    def training(self) -> dict[str, dict[str, Path]]:
        """By default the training split, if the set has splits."""
        is_split = splits.has_splits(self._listed)
        if is_split and not self._source.split:
            names = {name for item in self._listed for name in item.splits}
            if strange := sorted(name for name in names if not splits.split_named(name)):
                raise InputError(
                    f"{self._source.path} has the split {some(strange)}, which may be meant for "
                    "training. Correct it, or leave it out with --split train."
                )
            self._note(f"The train split of {self._source.path} is taken; --split chooses another.")
        return self.of_split(self._source.split or ("train" if is_split else None))

    def of_split(self, split: str | None) -> dict[str, dict[str, Path]]:
        """Each class's photos by their ids."""
        listed, _ = splits.in_split(self._listed, split, self._source.path)
        ids = list(dict.fromkeys(item.image for item in listed))
        files = images.pair(ids, self._root, self._source.mask_folder)
        images.check_paired(ids, files, self._root)
        classes: dict[Path, set[str]] = {path: set() for path in files.values()}
        for item in listed:
            classes[files[item.image]] |= {
                mapped(i.label, self._mapping) for i in item.instances if i.label
            }
        by_class: dict[str, dict[str, Path]] = {}
        left_out = []
        for path, image in {path: image for image, path in sorted(files.items())}.items():
            if len(classes[path]) == 1:
                by_class.setdefault(min(classes[path]), {})[image] = path
            else:
                left_out.append(image)
        cause = f"{len(left_out):,} photos with no class or several are left out: {some(left_out)}."
        if not by_class:
            raise InputError(cause)
        if left_out:
            self._note(cause)
        return dict(sorted(by_class.items()))
