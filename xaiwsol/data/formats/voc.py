"""PASCAL VOC and ImageNet XML: a file for each image."""

from pathlib import Path
from xml.etree import ElementTree

from xaiwsol.data.ids import names_a_photo
from xaiwsol.data.images import find_files
from xaiwsol.data.listed import Instance, Listed
from xaiwsol.data.text import Row, read_bytes
from xaiwsol.errors import InputError


def read(path: Path, photos: Path | None) -> list[Listed]:
    return [_read_one(name, file) for name, file in find_files(path, {".xml"}).items()]


def _read_one(name: str, path: Path) -> Listed:
    try:
        root = ElementTree.fromstring(read_bytes(path).lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{path} is not a VOC annotation: its root is <{root.tag}>.")

    def values(parent: ElementTree.Element, spot: str, *tags: str) -> Row:
        return Row(path, spot, [(parent.findtext(tag) or "").strip() for tag in tags])

    # Tools leave <filename> stale when files are renamed, so it only lends its extension.
    image, stated = name[:-4], Path((root.findtext("filename") or "").strip())
    if names_a_photo(stated.name) and stated.stem == image.rpartition("/")[2]:
        image += stated.suffix
    listed, size = (
        Listed(image, (path, "<size>")),
        values(root, "<size>", "size/width", "size/height"),
    )
    if not {"", "0"}.intersection(size.cells):
        listed.size = size.whole(0, least=1), size.whole(1, least=1)
    for number, thing in enumerate(root.findall("object"), 1):  # a <part> is no object
        row = values(
            thing,
            f"object {number}",
            "name",
            *(f"bndbox/{c}" for c in ("xmin", "ymin", "xmax", "ymax")),
        )
        listed.instances.append(Instance((path, row.line), row.label(0), row.box(1)))
    return listed
