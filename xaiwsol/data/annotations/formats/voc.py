"""PASCAL VOC and ImageNet XML, a file for each image, and the tools' variants of it."""

import math
import re
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from xaiwsol.data.annotations import shapes
from xaiwsol.data.annotations.listed import Instance, Listed
from xaiwsol.data.annotations.splits import mark_from_lists
from xaiwsol.data.ids import names_a_photo
from xaiwsol.data.images import find_files
from xaiwsol.data.limits import MAX_XML_BYTES
from xaiwsol.data.samples import Size, from_centre, rotated
from xaiwsol.data.text import Place, Row, child, error_at, read_bytes
from xaiwsol.errors import InputError

_DRAWN_ON_STORED_PIXELS = re.compile(r"ILSVRC|ImageNet|VOC20")


def recognizes(path: Path) -> bool:
    return _is_root(path) or (path.is_file() and path.suffix.lower() == ".xml")


def _is_root(path: Path) -> bool:
    """Whether it is a data set's folder, with `Annotations` in it."""
    folder = child(path, "Annotations")
    return folder.is_dir() and any(folder.rglob("*.[xX][mM][lL]"))


def read(path: Path, photos: Path | None) -> list[Listed]:
    path = child(path, "Annotations") if _is_root(path) else path
    listed = [_read_one(name, file) for name, file in find_files(path, {".xml"}).items()]
    if path.is_dir():
        mark_from_lists(listed, path)
    return listed


def _parsed(path: Path) -> ElementTree.Element:
    content = read_bytes(path, MAX_XML_BYTES)
    if b"<!ENTITY" in content.replace(b"\0", b""):  # in UTF-16 too
        raise InputError(
            f"{path} declares XML entities, which can grow without limit. Remove them."
        )
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML: {error}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{path} is not a VOC annotation: its root is <{root.tag}>.")
    return root


def _values(parent: ElementTree.Element, place: Place, *tags: str) -> Row:
    return Row(*place, [(parent.findtext(tag) or "").strip() for tag in tags])


def _read_one(name: str, path: Path) -> Listed:
    root = _parsed(path)
    image = name[:-4]
    # Tools leave <filename> stale when files are renamed, so it only lends its extension.
    stated = Path(root.findtext("filename", "").strip())
    if names_a_photo(stated.name) and stated.stem == image.rpartition("/")[2]:
        image += stated.suffix
    listed = Listed(image, (path, "<size>"))
    for tags in ("size/width", "size/height"), ("imagesize/ncols", "imagesize/nrows"):
        if not {"", "0"}.intersection((size := _values(root, listed.place, *tags)).cells):
            listed.size = size.whole(0, least=1), size.whole(1, least=1)
            break
    if _DRAWN_ON_STORED_PIXELS.search(root.findtext("source/database") or ""):
        listed.on_stored_pixels = True
    listed.instances = [
        _object(thing, (path, f"object {number}"), listed.size)
        for number, thing in enumerate(root.findall("object"), 1)  # a <part> is no object
        if (thing.findtext("deleted") or "").strip() != "1"
    ]
    return listed


def _object(thing: ElementTree.Element, place: Place, size: Size | None) -> Instance:
    label = _values(thing, place, "name").label(0)
    if (corners := thing.find("bndbox")) is not None:
        box = _values(corners, place, "xmin", "ymin", "xmax", "ymax").box(0)
        for attribute in thing.iterfind("attributes/attribute[name='rotation']"):  # CVAT's
            box = rotated(box, _values(attribute, place, "value").number(0), size)
        return Instance(place, label, box)
    if (turned := thing.find("robndbox")) is not None:  # roLabelImg's
        row = _values(turned, place, "cx", "cy", "w", "h", "angle")
        box = from_centre(*row.box(0))
        return Instance(place, label, rotated(box, math.degrees(row.number(4)), size))
    if points := thing.findall("polygon/pt"):  # LabelMe's
        rows = [_values(point, place, "x", "y") for point in points]
        polygons = shapes.checked_polygons([[r.number(n) for r in rows for n in (0, 1)]], place)
        return Instance(place, label, mask=partial(shapes.from_polygons, polygons))
    raise error_at(place, "it has neither a <bndbox> nor a <polygon>")
