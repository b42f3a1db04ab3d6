"""Ward clustering by nearest-neighbour chains.

SciPy's gives the same tree, but keeps two copies of the distances and computes them without BLAS,
which is too large and too slow for 21,000 classes.
"""

import numpy as np

_BLOCK = 512


def ward_merges(points: np.ndarray) -> list[tuple[int, int]]:
    """The pairs that merge. Points are nodes 0 to n - 1, and the ith merge makes node n + i."""
    count = len(points)
    starts = np.arange(count) * (np.arange(count) - 1) // 2
    costs = _squared_distances(points, starts)
    sizes = np.ones(count)
    nodes = list(range(count))
    alive = np.arange(count)

    def places(point: int) -> np.ndarray:
        """Where the costs between `point` and each living cluster lie in the lower triangle."""
        indices = starts[np.maximum(alive, point)] + np.minimum(alive, point)
        indices[alive.searchsorted(point)] = -1
        return indices

    merges: list[tuple[int, int]] = []
    chain: list[int] = []
    while len(alive) > 1:
        chain = chain or [int(alive[0])]
        a = chain[-1]
        from_a = costs[places(a)]
        nearest = from_a.argmin()
        # On a tie the chain's previous link wins, or the chain could run in a circle.
        if len(chain) < 2 or from_a[alive.searchsorted(chain[-2])] > from_a[nearest]:
            chain.append(int(alive[nearest]))
            continue
        _, b = chain.pop(), chain.pop()
        at_b = places(b)
        counts = sizes[alive]
        joined = (sizes[a] + counts) * from_a + (sizes[b] + counts) * costs[at_b]
        costs[at_b] = (joined - counts * from_a[nearest]) / (sizes[a] + sizes[b] + counts)
        merges.append((nodes[a], nodes[b]))
        sizes[b] += sizes[a]
        nodes[b] = count + len(merges) - 1
        alive = alive[alive != a]
    return merges


def _squared_distances(points: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The lower triangle, row by row, and last an infinite entry for a point and itself."""
    count = len(points)
    costs = np.full(count * (count - 1) // 2 + 1, np.inf)
    norms = np.einsum("ij,ij->i", points, points)
    for first in range(0, count, _BLOCK):
        products = points[first : first + _BLOCK] @ points[: first + _BLOCK].T
        for row, product in enumerate(products, first):
            costs[starts[row] : starts[row] + row] = norms[row] + norms[:row] - 2 * product[:row]
    return costs
