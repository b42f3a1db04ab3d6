"""3×3 convolutions in a quarter of the multiplications (Lavin and Gray 2016, F(4×4, 3×3)).

Tiles of 6×6 are transformed, multiplied with the transformed weights at each of their 36 places,
and transformed back to 4×4. Arrays are images × height × width × channels.
"""

import numpy as np

from xaiwsol.jit import inline, kernel

PLACES = 36
WEIGHT_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_2, _4, _5, _8 = map(np.float32, (2, 4, 5, 8))


@inline
def _spread(d0, d1, d2, d3, d4, d5, out) -> None:  # type: ignore[no-untyped-def]
    o0, o1, o2, o3, o4, o5 = out
    for c in range(len(d0)):
        o0[c] = _4 * d0[c] - _5 * d2[c] + d4[c]
    for c in range(len(d0)):
        even, odd = d4[c] - _4 * d2[c], d3[c] - _4 * d1[c]
        o1[c], o2[c] = even + odd, even - odd
    for c in range(len(d0)):
        even, odd = d4[c] - d2[c], _2 * (d3[c] - d1[c])
        o3[c], o4[c] = even + odd, even - odd
    for c in range(len(d0)):
        o5[c] = _4 * d1[c] - _5 * d3[c] + d5[c]


@kernel
def to_tiles(images: np.ndarray, first: int, tiles: np.ndarray) -> None:
    """Fill `tiles` (rows of tiles × tiles × 6 × 6 × channels), from that row of the whole batch."""
    _, height, width, channels = images.shape
    down, across = (height + 3) // 4, tiles.shape[1]
    band = np.zeros((6, (4 * across + 2) * channels), np.float32)
    blank, inner = np.zeros(width * channels, np.float32), slice(channels, (width + 1) * channels)
    for row in range(len(tiles)):
        image, top = divmod(first + row, down)
        lines, y = images[image].reshape(height, -1), 4 * top
        _spread(
            lines[y - 1] if y else blank,
            lines[y],
            lines[y + 1] if y + 1 < height else blank,
            lines[y + 2] if y + 2 < height else blank,
            lines[y + 3] if y + 3 < height else blank,
            lines[y + 4] if y + 4 < height else blank,
            (
                band[0, inner],
                band[1, inner],
                band[2, inner],
                band[3, inner],
                band[4, inner],
                band[5, inner],
            ),
        )
        cells = band.reshape(6, -1, channels)
        for tile in range(across):
            for i in range(6):
                d, t = cells[i, 4 * tile :], tiles[row, tile, i]
                _spread(d[0], d[1], d[2], d[3], d[4], d[5], (t[0], t[1], t[2], t[3], t[4], t[5]))


@inline
def _gather(m: np.ndarray, out: np.ndarray) -> None:
    """From 6 rows to 4."""
    m0, m1, m2, m3, m4, m5 = m[0], m[1], m[2], m[3], m[4], m[5]
    o0, o1, o2, o3 = out[0], out[1], out[2], out[3]
    for c in range(len(m0)):
        near, far = m1[c] + m2[c], m3[c] + m4[c]
        o0[c], o2[c] = m0[c] + near + far, near + _4 * far
    for c in range(len(m0)):
        near, far = m1[c] - m2[c], m3[c] - m4[c]
        o1[c], o3[c] = near + _2 * far, near + _8 * far + m5[c]


@kernel
def from_tiles(tiles: np.ndarray, first: int, images: np.ndarray) -> None:
    """The reverse of `to_tiles`, for the products."""
    _, height, width, channels = images.shape
    down = (height + 3) // 4
    half, edge = np.empty((4, 6 * channels), np.float32), np.empty((4, channels), np.float32)
    for row in range(len(tiles)):
        image, top = divmod(first + row, down)
        for tile in range(tiles.shape[1]):
            _gather(tiles[row, tile].reshape(6, -1), half)
            x = 4 * tile
            for i in range(min(4, height - 4 * top)):
                line = images[image, 4 * top + i]
                _gather(half[i].reshape(6, -1), line[x : x + 4] if x + 4 <= width else edge)
                if x + 4 > width:
                    for j in range(width - x):
                        for c in range(channels):
                            line[x + j, c] = edge[j, c]
