"""Score-CAM: each channel weighs as much as the class scores when only its region shows."""

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.kinds import About, Explain, Method, Procedure, Setup
from xaiwsol.attribution.recipes import weighted_sum


def _build(setup: Setup) -> Explain:
    activations = Engine(
        setup.module, setup.example, {"a": (Method(None, lambda a, _: a), setup.layer)}
    )
    size = 64 if setup.example.is_cuda else 4
    forward: Engine[str] = Engine(
        setup.module, setup.example[:1].expand(size, -1, -1, -1), {}, setup.readout
    )

    def explain(batch: Tensor, targets: Tensor) -> Tensor:
        found, weights = activations.explain(batch).maps["a"], []
        for image, channels, target in zip(batch, found, targets, strict=True):
            scores = []
            for some in channels[:, None].split(size):
                masks = F.interpolate(some, image.shape[1:], mode="bilinear", align_corners=True)
                masks = masks - masks.amin((2, 3), keepdim=True)
                masks /= masks.amax((2, 3), keepdim=True) + 1e-8
                scores.append(forward.explain(image * masks).scores[:, target])
            weights.append(torch.cat(scores).softmax(0))
        return weighted_sum(torch.stack(weights), found).relu()

    return explain


SCORECAM = Procedure(
    _build,
    About(
        "relu(Σc softmax(logit of the image masked by a) · a)",
        "Wang et al. 2020",
        "one for each channel",
    ),
    ("4",),
    reentrant=True,
    slow=True,
)
