"""DeepLIFT's rule for a ReLU in one pass over memory, where torch would take six."""

import numpy as np

from xaiwsol.jit import kernel


@kernel
def rescaled(x: np.ndarray, before: np.ndarray, gradient: np.ndarray, out: np.ndarray) -> None:
    """Rows are images, and `before` may have one for all.

    (relu(x) - relu(b)) / (x - b) equals (relu(x) + relu(b)) / (|x| + |b|), which needs no case for
    x = b. 0 / 0 is to be 0, as in the gradient.
    """
    zero, tiny = np.float32(0), np.finfo(x.dtype).tiny
    for row in range(len(x)):
        now, then, arriving, passed = x[row], before[row % len(before)], gradient[row], out[row]
        for n in range(len(now)):
            rise = max(now[n], zero) + max(then[n], zero)
            passed[n] = rise / (abs(now[n]) + abs(then[n]) + tiny) * arriving[n]
