"""Adding up one class's maps and photos on a coarse grid."""

import cv2
import numpy as np
from PIL import Image

from xaiwsol.data import masks
from xaiwsol.data.samples import Sample

GRID = 14
PHOTO_SIDE = 8 * GRID
_CONTRAST = 20  # levels between two pixels, from which an edge counts in full


def on_grid(heatmap: np.ndarray) -> np.ndarray:
    """From 0 to 1. A constant map is all 0."""
    kind = cv2.INTER_AREA if min(heatmap.shape) > GRID else cv2.INTER_LINEAR
    values = cv2.resize(np.asarray(heatmap, np.float32), (GRID, GRID), interpolation=kind)
    values -= values.min()
    return (
        values / peak if (peak := values.max()) > 1e-5 * abs(float(heatmap.flat[0])) else 0 * values
    )


def object_cells(sample: Sample, side: int) -> np.ndarray | None:
    """The share of each cell that the truth covers. `side` is that of the run's frame."""
    if sample.mask:
        covered = masks.unpack(sample.mask, side)[0].astype(np.float32)
    elif sample.boxes and sample.size:
        covered = np.zeros((4 * GRID, 4 * GRID), np.float32)
        corners = np.multiply(sample.boxes, len(covered)) / (sample.size * 2)
        for x0, y0, x1, y1 in corners.round().clip(0).astype(int).tolist():
            covered[y0:y1, x0:x1] = 1
    else:
        return None
    return cv2.resize(covered, (GRID, GRID), interpolation=cv2.INTER_AREA)


def edges_of(photo: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """The photo on a square, and at each pixel its change of colour, at most of length 1."""
    pixels = np.asarray(photo.resize((PHOTO_SIDE,) * 2, Image.Resampling.BILINEAR), np.float32)
    edges = np.zeros((*pixels.shape[:2], 6), np.float32)
    edges[:-1, :, :3], edges[:, :-1, 3:] = pixels[1:] - pixels[:-1], pixels[:, 1:] - pixels[:, :-1]
    edges /= np.sqrt(np.einsum("yxc,yxc->yx", edges, edges) + _CONTRAST**2)[..., None]
    return pixels, edges


class Tally:
    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.maps: list[np.ndarray] = []  # on the grid
        self.off_object: list[float] = []  # the mean outside the truth, less that inside
        self.photos_read = 0
        self.likeness = np.zeros((GRID, GRID))
        self.mean_photo: Image.Image | None = None

    def add_map(self, sample: Sample, grid: np.ndarray, inside: np.ndarray | None) -> None:
        self.samples.append(sample)
        self.maps.append(grid)
        if inside is not None and 0.01 < (share := inside.mean()) < 0.99:
            on_object = (grid * inside).mean()
            self.off_object.append((grid.mean() - on_object) / (1 - share) - on_object / share)

    def set_photos(self, photos: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """From `edges_of` each. Likeness is the mean product of two different photos' edges."""
        if (count := len(photos)) < 2:
            return
        pixels, edges = map(np.stack, zip(*photos, strict=True))
        products = np.square(edges.sum(0)).sum(2) - np.einsum("nyxc,nyxc->yx", edges, edges)
        self.likeness = cv2.resize(
            products / (count * (count - 1)), (GRID,) * 2, None, 0, 0, cv2.INTER_AREA
        )
        self.photos_read = count
        self.mean_photo = Image.fromarray(pixels.mean(0).astype(np.uint8))
