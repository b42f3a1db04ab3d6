"""The outcomes of the three baselines that never look at the image."""

import numpy as np

from xaiwsol.evaluation.baselines import center, noise
from xaiwsol.evaluation.frame import Frame
from xaiwsol.evaluation.judge import Judge

# Sweeping new noise for each image would cost five times as much as scoring a CAM run.
_NOISE_MAPS = 64


def trivial_outcomes(judge: Judge) -> dict[str, dict[str, np.ndarray]]:
    side, rows = judge.side, range(len(judge.samples))
    middle, everything = center("", side), np.ones((side, side))
    pool = (noise(str(number), side) for number in range(min(_NOISE_MAPS, len(rows))))
    return {
        "center": judge.outcomes(((row, middle) for row in rows), Frame(side)),
        "whole frame": judge.outcomes(((row, everything) for row in rows), Frame(side, "none")),
        "noise": judge.outcomes(
            ((row, heatmap) for n, heatmap in enumerate(pool) for row in rows[n::_NOISE_MAPS]),
            Frame(side),
        ),
    }
