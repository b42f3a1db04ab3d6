"""A folder with one mask image for each photo, of the same stem."""

from pathlib import Path

from xaiwsol.data.annotations.listed import Instance, Listed
from xaiwsol.data.annotations.splits import mark_from_lists
from xaiwsol.data.ids import without_suffix
from xaiwsol.data.images import find_files
from xaiwsol.errors import InputError


def read(path: Path, photos: Path | None) -> list[Listed]:
    if photos and photos.resolve() == path.resolve():
        raise InputError(
            f"{path} holds the photos and no annotations. Name the annotations' own folder."
        )
    files = {without_suffix(name): file for name, file in find_files(path).items()}
    endings = "_mask", "_segmentation"
    ending = next((end for end in endings if all(name.endswith(end) for name in files)), "")
    listed = []
    for name, file in files.items():
        mask = Instance((file, "the mask"), file=file)
        listed.append(Listed(name.removesuffix(ending), (file, "its size"), None, [mask]))
    mark_from_lists(listed, path)
    return listed
