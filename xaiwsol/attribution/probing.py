"""Running the model for the metrics that need it: on perturbed inputs, or with shuffled weights."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor, nn

from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.methods import Cell
from xaiwsol.attribution.sampling import seed_of
from xaiwsol.errors import InputError
from xaiwsol.evaluation.frame import Frame
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.evaluation.metrics.faithfulness import Perturbation, Probabilities, Randomization
from xaiwsol.models.precision import copied
from xaiwsol.threads import batched, ordered_map


class Probe(NamedTuple):
    """One sample. Its input and its framed maps are made when their turn comes."""

    image: Callable[[], np.ndarray]  # the model's input: channels × height × width
    target: int
    trials: Sequence[tuple[Perturbation, Callable[[], np.ndarray]]] = ()


def scores_of(
    maker: MapMaker, inputs: Iterator[np.ndarray], size: int | None
) -> Generator[np.ndarray, None, None]:
    batches = batched(inputs, size or maker.batch_size([]))
    for _, made in maker.explain(batches, lambda batch: (_batch(maker, batch), None), []):
        if not np.isfinite(made.scores).all():
            raise InputError("The model gives NaN for a changed photo. Check its weights.")
        yield from made.scores


def probabilities_of(
    maker: MapMaker, inputs: Iterator[np.ndarray], size: int | None
) -> Generator[np.ndarray, None, None]:
    """Each class has a probability of its own with one logit, or a closing sigmoid."""
    has_one_logit = maker.program.shapes[maker.program.returned].numel() == 1
    is_sigmoid = has_one_logit or maker.program.final_activation == "sigmoid"
    squash = expit if is_sigmoid and not maker.readout else softmax
    with closing(scores_of(maker, inputs, size)) as scores:
        yield from (squash(row.astype(float)) for row in scores)


def effects(maker: MapMaker, probes: Sequence[Probe], size: int | None) -> Iterator[float]:
    """Each trial's, in order. The inputs of all trials fill the batches together."""
    pixels = maker.image[0, 0].numel()

    def inputs(metric: Perturbation, heatmap: np.ndarray, image: np.ndarray) -> Any:
        if heatmap.shape != image.shape[1:]:
            heatmap = cv2.resize(heatmap, image.shape[:0:-1])
        return metric.inputs(heatmap, image, seed_of(torch.from_numpy(image)))

    def stacks() -> Iterator[Callable[[], np.ndarray]]:
        for number, probe in enumerate(probes):
            image = probe.image()
            yield partial(np.stack, [image] if number else [image, 0 * image])
            for metric, heatmap in probe.trials:
                yield partial(inputs, metric, heatmap(), image)

    stream = chain.from_iterable(ordered_map(lambda make: make(), stacks()))
    with closing(probabilities_of(maker, stream, size)) as rows:
        for number, (_, target, trials) in enumerate(probes):
            intact = next(rows)[target]
            if not number:
                blank = next(rows)
            for metric, _ in trials:
                perturbed = np.array([next(rows)[target] for _ in range(metric.passes)])
                yield metric.effect(Probabilities(perturbed, intact, blank[target], pixels))


def shuffled_maps(
    maker: MapMaker, cell: Cell, probes: Sequence[Probe], size: int | None
) -> Generator[np.ndarray, None, None]:
    """The cell's map of each sample, from the same network with shuffled weights."""
    shuffled = MapMaker(randomized(maker.module), maker.image, [cell], maker.readout)

    def prepare(batch: Sequence[Probe]) -> tuple[Tensor, list[int]]:
        return _batch(maker, [p.image() for p in batch]), [p.target for p in batch]

    for _, made in shuffled.explain(batched(probes, size or shuffled.batch_size()), prepare):
        yield from np.nan_to_num(made.maps[cell])


def judge_maps(
    maker: MapMaker,
    cell: Cell,
    probes: Sequence[Probe],
    maps: np.ndarray,
    metrics: Sequence[Metric],
    size: int | None,
) -> dict[str, np.ndarray]:
    """Each metric's outcomes for the cell's raw maps, with no store."""
    framed = [partial(Frame().heatmap, raw) for raw in maps]
    perturbing = [metric for metric in metrics if isinstance(metric, Perturbation)]
    outcomes = {}
    if perturbing:
        pairs = zip(probes, framed, strict=True)
        tried = [probe._replace(trials=[(m, h) for m in perturbing]) for probe, h in pairs]
        values = np.reshape(list(effects(maker, tried, size)), (len(probes), -1))
        outcomes = {metric.outcome: values[:, n] for n, metric in enumerate(perturbing)}
    for metric in (metric for metric in metrics if isinstance(metric, Randomization)):
        others = map(Frame().heatmap, shuffled_maps(maker, cell, probes, size))
        outcomes[metric.outcome] = np.array(
            [*map(metric.similarity, (h() for h in framed), others)]
        )
    return outcomes


def randomized(module: nn.Module) -> nn.Module:
    """A copy with each layer's weights shuffled, which keeps their scale and loses all else."""
    shuffled, generator = copied(module), torch.Generator().manual_seed(0)
    for parameter in shuffled.parameters():
        if parameter.ndim > 1:
            order = torch.randperm(parameter.numel(), generator=generator).to(parameter.device)
            parameter.data = parameter.data.flatten()[order].view(parameter.shape)
    return shuffled


def _batch(maker: MapMaker, inputs: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(inputs)).to(maker.image)
