"""From a photo to its visual words, their histogram, and back to its pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from xaiwsol.bovw.presets import Preset
from xaiwsol.bovw.sift import Grid, describe
from xaiwsol.errors import InputError
from xaiwsol.jit import kernel


def check_size(size: tuple[int, int], preset: Preset, name: object) -> None:
    support = 4 * min(preset.bins)
    if min(size) * min(1, preset.longest_side / max(size)) < support:
        raise InputError(
            f"{name} is too small or narrow ({size[0]}×{size[1]}) for one descriptor of "
            f"{support}×{support} pixels. Enlarge it or remove it."
        )


def working_copy(photo: Image.Image, preset: Preset, name: object) -> Image.Image:
    """The photo, shrunk if it is larger than the preset allows."""
    check_size(photo.size, preset, name)
    return photo if max(photo.size) <= preset.longest_side else scaled(photo, preset.longest_side)


def scaled(photo: Image.Image, longest_side: int) -> Image.Image:
    width, height = (max(1, round(side * (longest_side / max(photo.size)))) for side in photo.size)
    return photo.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)


def descriptors(photo: Image.Image, preset: Preset) -> tuple[list[Grid], np.ndarray]:
    """The grid of each scale that fits the photo, and all their SIFT descriptors."""
    gray = np.asarray(photo.convert("L"))
    grids = [Grid.over(gray.shape, preset.step, width) for width in preset.bins]
    grids = [grid for grid in grids if grid.size]
    return grids, np.concatenate([describe(gray, grid, preset.root) for grid in grids])


@dataclass(frozen=True)
class Words:
    """A photo's descriptors, as the words that they are nearest to."""

    shape: tuple[int, int]
    grids: Sequence[Grid]
    words: np.ndarray
    preset: Preset

    @cached_property
    def places(self) -> np.ndarray:
        """Each descriptor's y, x and reach."""
        meshes = (np.meshgrid(g.ys, g.xs, g.reach, indexing="ij") for g in self.grids)
        return np.concatenate([np.stack(mesh).reshape(3, -1) for mesh in meshes], axis=1)

    @cached_property
    def bins(self) -> np.ndarray:
        """Each descriptor's bin of the histogram, at each level of the pyramid."""
        y, x, _ = self.places
        return self.preset.cells(y, x, *self.shape) * self.preset.words + self.words

    def counts(self) -> np.ndarray:
        counts = np.bincount(self.bins.ravel(), minlength=self.preset.histogram_length)
        return counts.astype(np.uint16)

    def importances(self, of_bins: np.ndarray) -> np.ndarray:
        """Each descriptor's importance: the sum over the cells that hold it."""
        return of_bins[self.bins].sum(0).astype(np.float32)

    def scales(self) -> Iterator[tuple[int, "Words"]]:
        """The words of each scale, with the side of its descriptors in pixels."""
        ends = np.cumsum([grid.size for grid in self.grids])
        for grid, words in zip(self.grids, np.split(self.words, ends[:-1]), strict=True):
            yield 2 * int(grid.reach), replace(self, grids=[grid], words=words)

    def heatmap(self, importances: np.ndarray) -> np.ndarray:
        """Each pixel takes the greatest importance among the descriptors that cover it."""
        heatmap = np.full(self.shape, -np.inf, np.float32)
        y, x, reach = self.places
        _paint(heatmap, y, x, reach, importances)
        # The grid leaves a margin of a few pixels, which repeats its edge.
        grid = self.grids[0]
        top, left = grid.ys[0] - grid.reach, grid.xs[0] - grid.reach
        bottom, right = grid.ys[-1] + grid.reach, grid.xs[-1] + grid.reach
        margins = (top, self.shape[0] - bottom), (left, self.shape[1] - right)
        return np.pad(heatmap[top:bottom, left:right], margins, "edge")


@kernel
def _paint(
    heatmap: np.ndarray, ys: np.ndarray, xs: np.ndarray, reaches: np.ndarray, values: np.ndarray
) -> None:
    for index in range(len(values)):
        value, reach = values[index], reaches[index]
        for y in range(ys[index] - reach, ys[index] + reach):
            for x in range(xs[index] - reach, xs[index] + reach):
                heatmap[y, np.uint32(x)] = max(heatmap[y, np.uint32(x)], value)


@dataclass(frozen=True)
class Vocabulary:
    centers: np.ndarray
    preset: Preset

    @classmethod
    def learn(cls, sample: np.ndarray, preset: Preset, seed: int) -> "Vocabulary":
        from sklearn.cluster import KMeans, kmeans_plusplus
        from threadpoolctl import threadpool_limits

        if len(np.unique(sample @ np.arange(1, sample.shape[1] + 1))) < preset.words:
            raise InputError(
                f"The training photos are too small or too flat for {preset.words} visual words."
            )
        with threadpool_limits(1):  # k-means is repeatable only on one thread
            few = np.random.default_rng(seed).permutation(len(sample))[: 20 * preset.words]
            start, _ = kmeans_plusplus(sample[few], preset.words, random_state=seed)
            means = KMeans(preset.words, init=start, n_init=1, max_iter=20, random_state=seed)
            return cls(means.fit(sample).cluster_centers_, preset)

    def read(self, photo: Image.Image) -> Words:
        """The word nearest to each of the photo's descriptors."""
        grids, vectors = descriptors(photo, self.preset)
        half_norms = np.square(self.centers).sum(1) / 2
        words = []
        for first in range(0, len(vectors), 256):  # in pieces that stay in the cache
            closeness = vectors[first : first + 256] @ self.centers.T
            closeness -= half_norms
            words.append(closeness.argmax(1))
        return Words((photo.height, photo.width), grids, np.concatenate(words), self.preset)


def histograms(counts: np.ndarray) -> np.ndarray:
    """The word counts, each row scaled to sum to 1."""
    return counts.astype(np.float32) / counts.sum(-1, keepdims=True).astype(np.float32)
