"""Heatmaps of a model's own input or of photos, with no workspace."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from xaiwsol import arguments
from xaiwsol.arguments import PathName, Several
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.methods import choose_cells
from xaiwsol.attribution.staleness import Watch
from xaiwsol.data.images import upright_rgb
from xaiwsol.data.samples import Sample
from xaiwsol.errors import UsageError, some
from xaiwsol.evaluation.metrics import choose_metrics
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL
from xaiwsol.evaluation.outcomes import Outcomes
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import check_input_size
from xaiwsol.models.devices import choose_device, placed
from xaiwsol.models.loading import load_in_place

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from xaiwsol.report.measured import Scores

_PLOTTED = 8


class Heatmaps(dict[str, np.ndarray]):
    """Maps by `METHOD/LAYER`: images × height × width, signed and at their own resolution.

    `targets` has the number of the class explained in each image, and `names` its name.

    >>> maps = xaiwsol.attribute(model, ["a.png", "b.png"], "gradcam", 3, target=[1, 4])
    >>> maps["gradcam/3"].shape, maps.targets.tolist()
    ((2, 4, 4), [1, 4])
    >>> figure = maps.plot("maps.png")
    """

    targets: np.ndarray
    names: list[str]
    _photos: list[Image.Image]

    def __repr__(self) -> str:
        shapes = ", ".join(f"{cell}: {maps.shape}" for cell, maps in self.items())
        return f"Heatmaps({shapes}; of {some(self.names)})"

    def plot(self, output: PathName | None = None) -> "Figure":
        """A figure with a row for each of the first eight images, and a column for each map."""
        from xaiwsol.report.gallery import draw_maps
        from xaiwsol.runs.outputs import check_figure
        from xaiwsol.runs.views import View

        shown = list(enumerate(zip(self._photos, self.names, strict=False)))
        columns = {
            cell: [View(Sample(""), photo, maps[n], explained=name) for n, (photo, name) in shown]
            for cell, maps in self.items()
        }
        note = f"The first {len(shown)} of {len(self.names):,} images."
        path = check_figure(None, output)
        return draw_maps(columns, path, note=note * (len(shown) < len(self.names)))


class Explainer:
    """Records a model once, and then explains any number of images.

    `model` is a module, which is left as it is, or a spec as for `--model`. A `method` is a name
    or a function, and the default is the paper's 18 cells. The other keywords are the options of
    `xaiwsol attribute`. A module that is trained further is recorded anew.

    >>> explain = xaiwsol.Explainer(model, method="gradcam", layer=4, classes=list("abcdefg"))
    >>> explain("a.png", target="c").targets.tolist()
    [2]
    """

    def __init__(
        self,
        model: nn.Module | PathName,
        method: Several = (),
        layer: Several = (),
        *,
        param: Mapping[str, Several] | Several = (),
        weights: PathName | None = None,
        classes: PathName | Sequence[str] | None = None,
        prompt: str | None = None,
        input_size: Several = None,
        mean: Several = (),
        std: Several = (),
        tones: Several = None,
        batch_size: int | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        settings = arguments.parameters(param)
        self._cells = choose_cells(arguments.listed(method), arguments.names(layer), settings)
        self._batch_size = arguments.whole("batch_size", batch_size)
        choice = ModelChoice.of(model, weights, classes, prompt, input_size, mean, std, tones)
        self._source, self._preprocessing, self._classes = load_in_place(choice)[:3]
        # A user's module runs where it is, and any other on the best device.
        self._device = None if self._source is model and not device else choose_device(device)
        self._watch = Watch(self._source) if self._source is model else None
        self._maker: MapMaker | None = None

    @torch.inference_mode(False)
    def __call__(self, images: Any, target: Several = None) -> Heatmaps:
        """Explain one image or several, for a class by number or name, or for the predicted one.

        Floats are the model's input, already normalised: [images ×] channels × height × width.
        Paths, Pillow images and 8-bit arrays of height × width × 3 are photos.
        """
        images = _several(images)
        targets = self._targets(target, len(images))
        shapes: dict[int, tuple[int, int]] = {}  # of the photos, by their rows
        first = self._input(images[:1], shapes)
        old, maker = self._maker, self._maker_for(first)
        heatmaps = Heatmaps()
        heatmaps.targets = np.empty(len(images), np.int64)
        photos: dict[int, list[Image.Image]] = {}

        def prepare(rows: slice) -> tuple[Tensor, list[int] | None]:
            batch = first if len(images) == 1 else self._input(images[rows], shapes, rows.start)
            if batch.shape[1:] != first.shape[1:]:
                raise UsageError("The inputs differ in shape. Explain each shape in its own call.")
            plotted = enumerate(batch[: max(0, _PLOTTED - rows.start)], rows.start)
            photos[rows.start] = [self._shown(image, shapes.get(row)) for row, image in plotted]
            return batch.to(maker.image.dtype).to(maker.image.device), targets and targets[rows]

        size = self._batch_size or (maker.batch_size() if len(images) > 1 else 1)
        batches = (slice(start, start + size) for start in range(0, len(images), size))
        for rows, batch in maker.explain(batches, prepare):
            heatmaps.targets[rows] = batch.targets
            for cell, maps in batch.maps.items():
                if str(cell) not in heatmaps:
                    heatmaps[str(cell)] = np.empty((len(images), *maps.shape[1:]), maps.dtype)
                heatmaps[str(cell)][rows] = maps
        if self._watch and maker is not old:
            self._watch.has_changed()  # a module may keep what it has just computed
        heatmaps.names = list(map(self._classes.name if self._classes else str, heatmaps.targets))
        heatmaps._photos = [photo for start in sorted(photos) for photo in photos[start]]
        return heatmaps

    @torch.inference_mode(False)
    def score(
        self, images: Any, target: Several = None, *, metric: Several = "deletion,insertion"
    ) -> dict[str, "Scores"]:
        """Explain the images, and judge each cell's maps by metrics that run the model.

        >>> explain = xaiwsol.Explainer(model, "gradcam", 3)
        >>> explain.score(["a.png", "b.png"], metric="road")["gradcam/3"]["road"].images
        2
        """
        from xaiwsol.attribution.probing import Probe, judge_maps
        from xaiwsol.report.measured import Measured, Scores

        metrics = choose_metrics(arguments.names(metric))
        for other in (metric for metric in metrics if metric.needs not in BY_THE_MODEL):
            raise UsageError(f"{other.name} needs the truth. Use `xaiwsol.score`.")
        heatmaps = self(images := _several(images), target)
        maker, scores = cast(MapMaker, self._maker), {}

        def image(row: int) -> np.ndarray:
            return self._input(images[row : row + 1])[0].to("cpu", maker.image.dtype).numpy()

        probes = [Probe(partial(image, n), int(k)) for n, k in enumerate(heatmaps.targets)]
        rows = np.arange(len(probes))
        for cell in maker.layers:
            values = judge_maps(maker, cell, probes, heatmaps[str(cell)], metrics, self._batch_size)
            outcomes = Outcomes({"image": rows, **values})
            scores[str(cell)] = Scores((m.name, Measured.of(m, outcomes)) for m in metrics)
        return scores

    def _maker_for(self, image: Tensor) -> MapMaker:
        is_stale = self._watch and self._watch.has_changed()
        if is_stale or not self._maker or self._maker.image.shape != image.shape:
            self._maker = None  # a failure must not leave the old one
            module = placed(self._source, self._device)
            weight = next(filter(torch.is_floating_point, module.parameters()), torch.zeros(()))
            self._maker = MapMaker(module, image.to(weight.dtype).to(weight.device), self._cells)
            for note in self._maker.notes:
                warnings.warn(note, stacklevel=4)
        return self._maker

    def _targets(self, target: Several, count: int) -> list[int] | None:
        if target is None or (isinstance(target, str) and target == "predicted"):
            return None
        asked = arguments.listed(target, None)
        if not all(isinstance(one, int | str) for one in asked) or len(asked) not in (1, count):
            raise UsageError(f"target must be one class number, or {count} of them; or names.")
        if not self._classes and not all(str(one).lstrip("-").isdecimal() for one in asked):
            raise UsageError("The model's classes have no names. Give a number, or classes=[…].")
        index = self._classes.index if self._classes else int
        numbers = [one if isinstance(one, int) else index(one) for one in asked]
        return numbers * (count // len(asked))

    def _input(
        self, images: Sequence[Any], shapes: dict[int, tuple[int, int]] | None = None, row: int = 0
    ) -> Tensor:
        """The photos' own sizes are added to `shapes`, from that row on."""
        if isinstance(images[0], Tensor | np.ndarray) and "uint8" not in str(images[0].dtype):
            for image in images:
                check_input_size(image.shape[1:])
            if {(len(i.shape), i.shape) for i in images} != {(3, images[0].shape)} or not (
                batch := torch.stack([torch.as_tensor(image) for image in images])
            ).is_floating_point():
                raise UsageError(
                    "Arrays must be the model's normalised input (floats, images × channels × "
                    "height × width, all of one shape), or photos of 8 bits."
                )
            if batch.shape[3] in (1, 3) and min(batch.shape[1:3]) > 4:
                raise UsageError("Put the channels first, or give photos as 8-bit arrays.")
            return batch.detach()
        if not (preprocessing := self._preprocessing):
            raise UsageError(
                "This model does not say how to prepare photos. Give `xaiwsol.Explainer` its mean, "
                "std and input_size, or pass its input as a tensor."
            )
        check_input_size(preprocessing.size)
        pixels: list[np.ndarray] = []
        for image in images:
            if isinstance(image, Tensor | np.ndarray):
                image = _as_photo(np.asarray(image.cpu() if isinstance(image, Tensor) else image))
            if isinstance(image, Image.Image):
                photo = upright_rgb(image, preprocessing.tones)
            else:
                photo = preprocessing.load(Path(image))
            if shapes is not None:
                shapes[row + len(pixels)] = photo.size
            pixels.append(preprocessing.pixels(photo))
        return preprocessing.batch(pixels)

    def _shown(self, image: Tensor, shape: tuple[int, int] | None) -> Image.Image:
        """An input as a photo of that shape. Values of an unknown range are stretched."""
        pixels = image.movedim(0, -1).float().cpu().numpy()
        if self._preprocessing and len(self._preprocessing.mean) == len(image):
            pixels = pixels * np.array(self._preprocessing.std) + np.array(self._preprocessing.mean)
        if not shape:
            pixels = np.nan_to_num(pixels - pixels.min()) / (np.ptp(pixels) or 1)
        levels = (255 * (pixels if len(image) == 3 else pixels.mean(2)) + 0.5).astype(np.uint8)
        photo = Image.fromarray(levels).convert("RGB")
        width, height = (
            (max(1, n * max(photo.size) // max(shape)) for n in shape) if shape else photo.size
        )
        return photo.resize((width, height), Image.Resampling.BILINEAR)


def _several(images: Any) -> Any:
    is_array = isinstance(images, Tensor | np.ndarray)
    if isinstance(images, str | PathLike | Image.Image) or (is_array and images.ndim < 4):
        images = [images]
    if not len(images := images if is_array else list(images)):
        raise UsageError("There are no images.")
    return images


def _as_photo(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, -1)  # as torchvision reads photos
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise UsageError(f"An 8-bit array of the shape {pixels.shape} is no photo.")
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def attribute(
    model: nn.Module | PathName,
    images: Any,
    method: Several = (),
    layer: Several = (),
    target: Several = None,
    **options: Any,
) -> Heatmaps:
    """`Explainer(model, method, layer, **options)(images, target)`.

    >>> list(xaiwsol.attribute(model, torch.zeros(2, 3, 64, 64), "gradcam,gbp", layer=3))
    ['gradcam/3', 'gbp/3']
    """
    return Explainer(model, method, layer, **options)(images, target)
