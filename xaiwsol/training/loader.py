"""Photos as batches. Each crop is seeded by its epoch and photo, so a resumed run repeats it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from xaiwsol.data import pillow_limit
from xaiwsol.data.folders import Labelled
from xaiwsol.data.tones import UnknownRangeError
from xaiwsol.errors import InputError
from xaiwsol.models.classifier import Preprocessing
from xaiwsol.threads import cores, ordered_map
from xaiwsol.training.settings import PAPERS_REGIME, Regime

_MOST_THREADS = 16  # each keeps two chunks waiting in memory


def _random_crop(photo: Image.Image, regime: Regime, random: np.random.Generator) -> Image.Image:
    """The usual ImageNet crop: any share of the area, stretched by 3:4 to 4:3, and a flip."""
    for _ in range(10):
        area = photo.width * photo.height * random.uniform(regime.least_crop, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        ratio *= photo.width / photo.height if regime.keeps_shape else 1
        width, height = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < width <= photo.width and 0 < height <= photo.height:
            x, y = random.integers(0, (photo.width - width + 1, photo.height - height + 1)).tolist()
            with pillow_limit.lifted():
                photo = photo.crop((x, y, x + width, y + height))
            break
    return photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if random.random() < 0.5 else photo


@dataclass(frozen=True)
class Loader:
    photos: Sequence[Labelled]
    preprocessing: Preprocessing
    device: torch.device
    on_unreadable: Callable[[str], None]

    def __len__(self) -> int:
        return len(self.photos)

    def spread(self, most: int) -> "Loader":
        """With about `most` photos at the most, and every class among them."""
        photos, stride = self.photos, -(-len(self) // most)
        firsts = {row for row, p in enumerate(photos) if p.label != photos[row - 1].label}
        rows = sorted(firsts.union(range(0, len(self), stride)))
        return replace(self, photos=[photos[row] for row in rows])

    def batches(
        self,
        rows: Iterable[np.ndarray],
        augment: Sequence[int] = (),
        regime: Regime = PAPERS_REGIME,
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Inputs and labels for each array of rows: cropped at random if `augment` gives a seed."""

        def load(group: np.ndarray) -> tuple[Tensor, Tensor]:
            pixels = np.empty(
                (len(group), *self.preprocessing.size, len(self.preprocessing.mean)), np.uint8
            )
            labels: list[int] = []
            for row in group.tolist():
                try:
                    photo = self.preprocessing.load(self.photos[row].path)
                except UnknownRangeError:
                    raise
                except InputError as error:
                    self.on_unreadable(str(error))
                    continue
                if augment:
                    photo = _random_crop(photo, regime, np.random.default_rng([*augment, row]))
                pixels[len(labels)] = self.preprocessing.pixels(photo)
                labels.append(self.photos[row].label)
            return torch.from_numpy(pixels[: len(labels)]), torch.tensor(labels, dtype=torch.long)

        for pixels, labels in ordered_map(load, rows, min(cores(), _MOST_THREADS)):
            yield self.preprocessing.normalized(pixels.to(self.device)), labels.to(self.device)


def split(rows: np.ndarray, most: int) -> list[np.ndarray]:
    """Nearly equal pieces, so that no batch norm sees a last batch of one."""
    return np.array_split(rows, max(1, math.ceil(len(rows) / most)))
