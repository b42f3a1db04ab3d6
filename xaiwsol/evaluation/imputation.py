"""Filling in holes from their neighbours, for ROAD (Rong et al. 2022).

Each pixel of a hole is the weighted mean of its neighbours in the image: a sparse linear system.
Conjugate gradients solve it, with one multigrid cycle as the preconditioner. Every grid has a
border of zeros, which spares the kernels all tests at the edge.
"""

import numpy as np

from xaiwsol.jit import inline, kernel

_SIDE, _CORNER = np.float32(1 / 6), np.float32(1 / 12)
_TOLERANCE = 1e-5  # of the mean error that is left, in units of the input's largest value
_MOST_ROUNDS = 500
# A grid's planes. The first has the sum of the neighbours' weights in a hole, and 0 elsewhere.
_WEIGHT, _INVERSE, _WANTED, _VALUES, _SCRATCH = range(5)


def filled_in(image: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """A copy of channels × height × width, with new values in the holes."""
    planes = np.pad(image.astype(np.float32), [(0, 0), (1, 1), (1, 1)])
    _fill(planes, np.ascontiguousarray(holes))
    return planes[:, 1:-1, 1:-1].astype(image.dtype, copy=False)


@kernel
def _fill(planes: np.ndarray, holes: np.ndarray) -> None:
    grids = [_grid(holes)]
    while min(holes.shape) > 2 and holes.any():
        holes = _coarser(holes)
        grids.append(_grid(holes))
    for channel in range(len(planes)):
        _solve(planes[channel], grids)


@kernel
def _coarser(holes: np.ndarray) -> np.ndarray:
    """A coarse pixel is a hole only if all its parts are, so that no known pixel is lost."""
    height, width = holes.shape
    coarse = np.ones(((height + 1) // 2, (width + 1) // 2), np.bool_)
    for y in range(height):
        for x in range(width):
            coarse[y // 2, x // 2] &= holes[y, x]
    return coarse


@inline
def _around(plane: np.ndarray, y: int, x: int) -> float:
    """For the pixel at y + 1, x + 1. Indices that cannot be negative let loops be vectorised."""
    sides = plane[y, x + 1] + plane[y + 2, x + 1] + plane[y + 1, x] + plane[y + 1, x + 2]
    corners = plane[y, x] + plane[y, x + 2] + plane[y + 2, x] + plane[y + 2, x + 2]
    return _SIDE * sides + _CORNER * corners


@kernel
def _grid(holes: np.ndarray) -> np.ndarray:
    height, width = holes.shape
    grid = np.zeros((5, height + 2, width + 2), np.float32)
    inside = np.zeros((height + 2, width + 2), np.float32)
    inside[1:-1, 1:-1] = 1
    for y in range(height):
        for x in range(width):
            if holes[y, x] and height * width > 1:
                weight = grid[_WEIGHT, y + 1, x + 1] = _around(inside, y, x)
                grid[_INVERSE, y + 1, x + 1] = 1 / weight
    return grid


@kernel
def _excess(values: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """The system's matrix times `values`: how far each hole lies above its neighbours."""
    for y in range(values.shape[0] - 2):
        for x in range(values.shape[1] - 2):
            excess = weight[y + 1, x + 1] * values[y + 1, x + 1] - _around(values, y, x)
            out[y + 1, x + 1] = excess * np.float32(weight[y + 1, x + 1] > 0)


@kernel
def _relax(grid: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """One step of Jacobi's method."""
    wanted, inverse = grid[_WANTED], grid[_INVERSE]
    for y in range(values.shape[0] - 2):
        for x in range(values.shape[1] - 2):
            total = wanted[y + 1, x + 1] + _around(values, y, x)
            out[y + 1, x + 1] = total * inverse[y + 1, x + 1]


@kernel
def _cycle(grids: list[np.ndarray]) -> None:
    """Roughly solve the finest grid for its `_WANTED`, into its `_VALUES`."""
    for level, grid in enumerate(grids):
        wanted, values, scratch = grid[_WANTED], grid[_VALUES], grid[_SCRATCH]
        np.multiply(wanted, grid[_INVERSE], scratch)
        _relax(grid, scratch, values)
        if level + 1 < len(grids):
            _excess(values, grid[_WEIGHT], scratch)
            _restrict(wanted, scratch, grids[level + 1][_WANTED])
    for level in range(len(grids) - 1, -1, -1):
        grid = grids[level]
        if level + 1 < len(grids):
            _prolong(grids[level + 1][_VALUES], grid[_WEIGHT], grid[_VALUES])
        _relax(grid, grid[_VALUES], grid[_SCRATCH])
        _relax(grid, grid[_SCRATCH], grid[_VALUES])


@kernel
def _restrict(wanted: np.ndarray, reached: np.ndarray, coarse: np.ndarray) -> None:
    """The sums of the residuals in each block of 2×2."""
    for y in range(coarse.shape[0] - 2):
        for x in range(coarse.shape[1] - 2):
            total = np.float32(0)
            for down in range(1, 3):
                for across in range(1, 3):
                    place = 2 * y + down, 2 * x + across
                    total += wanted[place] - reached[place]
            coarse[y + 1, x + 1] = total


@kernel
def _prolong(coarse: np.ndarray, weight: np.ndarray, values: np.ndarray) -> None:
    for y in range(values.shape[0] - 2):
        for x in range(coarse.shape[1] - 2):
            correction = coarse[y // 2 + 1, x + 1]
            for across in range(1, 3):
                place = y + 1, 2 * x + across
                values[place] += correction * np.float32(weight[place] > 0)


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    sums = np.zeros(a.shape[1], np.float32)
    for y in range(a.shape[0]):
        for x in range(a.shape[1]):
            sums[x] += a[y, x] * b[y, x]
    return sums.astype(np.float64).sum()


@kernel
def _add(scale: float, a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for y in range(a.shape[0]):
        for x in range(a.shape[1]):
            out[y, x] = np.float32(scale) * a[y, x] + b[y, x]


@kernel
def _solve(plane: np.ndarray, grids: list[np.ndarray]) -> None:
    weight, residual, correction = grids[0][_WEIGHT], grids[0][_WANTED], grids[0][_VALUES]
    direction, excess = np.zeros_like(plane), np.zeros_like(plane)
    enough = (_TOLERANCE * np.abs(plane).max()) ** 2 * plane.size
    plane *= weight == 0
    _excess(plane, weight, excess)
    np.negative(excess, residual)
    before = np.inf
    for _ in range(_MOST_ROUNDS):
        _cycle(grids)
        if _dot(correction, correction) <= enough:
            break
        now = _dot(residual, correction)
        _add(now / before, direction, correction, direction)
        _excess(direction, weight, excess)
        step, before = now / _dot(direction, excess), now
        _add(step, direction, plane, plane)
        _add(-step, excess, residual, residual)
