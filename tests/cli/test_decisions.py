from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.samples import NETWORK
from xaiwsol.nbdt import paths
from xaiwsol.nbdt.path_report import draw_path


@pytest.fixture
def decide(xaiwsol, photos, monkeypatch):
    """The path that `decisions` would draw."""
    Path("net.py").write_text(NETWORK)
    drawn = []
    monkeypatch.setattr(paths, "draw_path", lambda path, _: drawn.append(path))

    def run(method):
        model = {"model": "net.py:network", "input_size": 64}
        paths.decisions(photos / "val/0.png", **model, method=method, output="path.png")
        return drawn.pop()

    return run


def test_the_bias_and_the_map_add_up_to_the_margin(decide):
    path = decide("gradcam")
    for decision, heatmap in zip(path.decisions, path.maps, strict=True):
        odds = np.log(decision.probability / decision.rival_probability)
        assert decision.margin == pytest.approx(odds, abs=1e-6)
        assert decision.bias + heatmap.sum() == pytest.approx(decision.margin, abs=1e-6)
    assert path.signed and not decide("fusion").signed


def test_a_map_that_is_negative_everywhere_is_drawn_blue(decide):
    path = decide("gradcam")
    against = [np.array([[-3.0, -2], [-2, -1]])] * len(path.maps)
    draw_path(
        replace(path, maps=against, photo=Image.new("RGB", (64, 64), "white")), Path("path.png")
    )
    pixels = np.asarray(Image.open("path.png"), int)
    redness = (pixels[..., 0] - pixels[..., 2])[: len(pixels) * 3 // 4]  # above the key
    assert redness.max() == 0 and (redness < -50).mean() > 0.1
