"""Which photos a BoVW model is to look at, and for which class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from PIL import Image
from threadpoolctl import threadpool_limits

from xaiwsol import messages
from xaiwsol.bovw.model import Model, content_hash
from xaiwsol.bovw.words import Words
from xaiwsol.data import images
from xaiwsol.errors import InputError, some, unknown
from xaiwsol.threads import ordered_map

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Photo:
    image: str
    path: Path
    own_class: str | None  # by its folder, if the model knows that name
    checksum: int


def load_model(path: Path, label: str | None) -> Model:
    """It must know the class, if one is given."""
    model = Model.load(path)
    if label is not None and label not in model.detectors:
        raise unknown("class", label, model.detectors)
    return model


def unseen_photos(model: Model, root: Path) -> list[Photo]:
    """A folder's photos, less those that the model was trained on. One named photo is kept."""
    trained, known = set(model.training.values()), {*model.detectors, model.background}
    top = (root.parent if root.is_file() else root).absolute().name
    photos, seen = [], 0
    for image, path in images.find_files(root).items():
        content = path.read_bytes()
        is_seen = content_hash(content) in trained
        seen += is_seen
        if root.is_file() or not is_seen:
            folders = [*image.split("/")[:-1], top]
            label = next((name for name in folders if name in known), None)
            photos.append(Photo(image, path, label, images.checksum(content)))
    if not photos:
        raise InputError(
            f"{root} holds no photos{' but those that the model was trained on' if seen else ''}."
        )
    if seen and root.is_file():
        messages.note(f"The model was trained on {root}.")
    elif seen:
        messages.note(f"The {seen:,} photos that the model was trained on are left out.")
    return photos


class Reader:
    """Reads photos' words on threads. A bad photo is named, and costs only itself."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.failures: list[str] = []

    def map(
        self, function: Callable[[T, Image.Image, Words], R], items: Sequence[tuple[Photo, T]]
    ) -> Iterator[R]:
        def one(item: tuple[Photo, T]) -> R | InputError:
            path = item[0].path
            try:
                picture = self.model.working_copy(path.read_bytes(), path)
            except InputError as error:
                return error
            return function(item[1], picture, self.model.vocabulary.read(picture))

        with threadpool_limits(1), messages.progress("Describing", len(items)) as advance:
            for (photo, _), result in zip(items, ordered_map(one, items), strict=True):
                if isinstance(result, InputError):
                    self.failures.append(photo.image)
                    messages.note(str(result))
                else:
                    yield result
                advance(1)

    def left_out(self) -> list[str]:
        cause = f"Left out, as they could not be read: {some(self.failures)}."
        return [cause] if self.failures else []
