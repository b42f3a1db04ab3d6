"""Score-CAM: each channel weighs as much as the class scores when only its region shows."""

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.kinds import About, Explain, Procedure, Setup
from xaiwsol.attribution.recipes import ACTIVATION, weighted_sum


def _build(setup: Setup) -> Explain:
    reader = Engine(setup.module, setup.example, {"a": (ACTIVATION, setup.layer)})
    size = 64 if setup.example.is_cuda else 4
    example = setup.example[:1].expand(size, -1, -1, -1)
    forward: Engine[str] = Engine(setup.module, example, {}, setup.readout)

    def explain(batch: Tensor, targets: Tensor) -> Tensor:
        activations = reader.explain(batch).maps["a"]
        weights = []
        for image, channels, target in zip(batch, activations, targets, strict=True):
            scores = []
            for chunk in channels[:, None].split(size):
                masks = F.interpolate(chunk, image.shape[1:], mode="bilinear", align_corners=True)
                masks = masks - masks.amin((2, 3), keepdim=True)
                masks /= masks.amax((2, 3), keepdim=True) + 1e-8
                scores.append(forward.explain(image * masks).scores[:, target])
            weights.append(torch.cat(scores).softmax(0))
        return weighted_sum(torch.stack(weights), activations).relu()

    return explain


_FORMULA = "relu(Σc softmax(logit of the image masked by a) · a)"
_ABOUT = About(_FORMULA, "Wang et al. 2020", "one for each channel")
SCORECAM = Procedure(_build, _ABOUT, ("4",), reentrant=True, slow=True)
