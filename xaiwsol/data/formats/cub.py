"""CUB-200-2011's own layout."""

from pathlib import Path

from xaiwsol.data.listed import Instance, Listed, own_number
from xaiwsol.data.text import child, clean_id, read_words


def recognizes(path: Path) -> bool:
    return path.name.lower() == "bounding_boxes.txt" or child(path, "bounding_boxes.txt").is_file()


def read(path: Path, photos: Path | None) -> list[Listed]:
    folder = path if path.is_dir() else path.parent

    def column(name: str) -> dict[int, str]:
        file = child(folder, name)
        return (
            {row.whole(0): " ".join(row.cells[1:]) for row in read_words(file)}
            if file.exists()
            else {}
        )

    names, numbers = column("classes.txt"), column("image_class_labels.txt")
    listed = {
        row.whole(0): Listed(clean_id(" ".join(row.cells[1:])), (row.path, row.line))
        for row in read_words(child(folder, "images.txt"))
    }
    for row in read_words(child(folder, "bounding_boxes.txt")):
        if len(row.cells) != 5:
            raise row.error(f"expected id x y width height, but found {len(row.cells)} columns")
        if item := listed.get(row.whole(0)):
            number = numbers.get(row.whole(0), "")
            label = number and (
                names.get(int(number) if number.isdecimal() else -1) or own_number(number)
            )
            x, y, width, height = row.box(1)
            item.instances.append(
                Instance((row.path, row.line), label, (x, y, x + width, y + height))
            )
    return list(listed.values())
