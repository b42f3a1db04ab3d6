"""A map lands where the layer's view lies on the photo."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import xaiwsol
from tests.attribution.networks import Net
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.placement import WHOLE
from xaiwsol.attribution.program import record
from xaiwsol.errors import InputError

X = torch.randn(2, 3, 64, 96, generator=torch.Generator().manual_seed(0)).double()
VIEWS = {
    "crop": lambda x: x[:, :, 16:48, 32:],
    "crop from the end": lambda x: x[..., -32:, :-64],
    "narrow": lambda x: x.narrow(3, 8, 32),
    "right half": lambda x: x.chunk(2, 3)[1],
    "negative pad": lambda x: F.pad(x, (-16, 0, 0, -32)),
    "pad": lambda x: F.pad(x, (16, 0, 32, 16)),
    "flip": lambda x: x.flip(-1, 1),
    "transpose": lambda x: x.transpose(2, 3),
    "turn": lambda x: x.rot90(1, (2, 3)),
    "turn back": lambda x: x.rot90(3, (2, 3))[:, :, 32:],
    "channels last": lambda x: x.permute(0, 2, 3, 1)[:, 16:].flip(2).permute(0, 3, 2, 1),
    "crop and resize": lambda x: F.interpolate(x[:, :, 32:, 16:64], scale_factor=2),
}


def on_photo(view, maps):
    """Each pixel of the view takes its cell's value, and carries it back by autograd."""
    blank = torch.zeros_like(X, requires_grad=True)
    seen = view(blank)
    pixels = F.interpolate(torch.tensor(maps)[:, None], seen.shape[2:]).expand_as(seen)
    total, count = (
        torch.autograd.grad(seen, blank, own, retain_graph=True)[0][:, 0]
        for own in (pixels, torch.ones_like(seen))
    )
    return total / count.clamp_min(1)


@pytest.mark.parametrize("name", VIEWS)
def test_a_map_lands_where_the_layer_looks(name):
    view, cells = VIEWS[name], ("gradcam,deeplift", (2, 4), 1)
    maps = xaiwsol.attribute(Net(before=view).double(), X, *cells)
    plain = Net().double()
    for layer in (2, 4):
        a = plain.body[:layer](view(X))
        logits, baseline = (plain.fc(plain.body[layer:](own).mean((2, 3))) for own in (a, 0 * a))
        (g,) = torch.autograd.grad(logits[:, 1].sum(), a)
        expected = on_photo(view, (g.mean((2, 3), keepdim=True) * a).sum(1).detach().numpy())
        ours = F.interpolate(torch.tensor(maps[f"gradcam/{layer}"])[:, None], X.shape[2:])[:, 0]
        torch.testing.assert_close(ours, expected)
        if name != "pad":  # whose share lies beside the photo
            change = (logits - baseline)[:, 1].detach()
            np.testing.assert_allclose(maps[f"deeplift/{layer}"].sum((1, 2)), change)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: F.pad(x, (0, 2, 1, 1)),
        lambda x: x[..., 1::2, ::2],
        lambda x: x[:, [2, 1, 0]],
        lambda x: x + x.flip(3),
    ],
)
def test_a_kernels_padding_or_a_stride_moves_nothing(view):
    stages = Layers(record(Net(before=view).double(), X)).stages
    assert [layer.placement for layer in stages.values()] == [WHOLE] * 4


def test_behind_a_warp_only_the_input_has_a_place():
    def warp(x):
        theta = torch.eye(2, 3).expand(len(x), 2, 3).double() / 2
        return F.grid_sample(x, F.affine_grid(theta, x.shape, False), align_corners=False)

    model = Net(before=warp).double()
    with pytest.warns(UserWarning, match="gradcam/0, gradcam/1.*'grid_sampler'"):
        assert list(xaiwsol.attribute(model, X)) == ["saliency/0", "deeplift/0", "gbp/0"]
    with pytest.raises(InputError, match="no place on the photo"):
        xaiwsol.attribute(model, X, "gradcam")
