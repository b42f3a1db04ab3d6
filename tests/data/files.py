"""Writing and reading small annotation files."""

from xaiwsol.data.annotations.mask_files.values import MaskValues
from xaiwsol.data.annotations.reading import Annotations, read_annotations


def read(path, photos=None, labels=None, split=None, values=None, **options):
    source = Annotations(path, labels, split, values and MaskValues.parse(values))
    return read_annotations(source, photos, **options)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path
