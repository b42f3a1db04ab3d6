import copy

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from torch import nn

import xaiwsol
from tests.reference.cells import CELLS, SplitResNet
from tests.samples import randomized, tiny_resnet
from xaiwsol.data.images import find_files, load, resized
from xaiwsol.errors import InputError
from xaiwsol.models.classifier import Preprocessing


def images(count, size=64):
    return torch.randn(count, 3, size, size, generator=torch.Generator().manual_seed(1)).double()


def distances(ours, theirs):
    theirs = np.asarray(theirs)
    assert ours.shape == theirs.shape
    return np.linalg.norm(ours - theirs, axis=(1, 2)) / np.linalg.norm(theirs, axis=(1, 2))


def test_every_cell_equals_captum_whatever_the_batch_or_subset(device):
    model, x, targets = tiny_resnet().double(), images(5), torch.tensor([0, 6, 2, 2, 3])
    reference = SplitResNet(model)
    grids = [
        xaiwsol.attribute(model, x, target=targets, batch_size=n, device=device) for n in (1, 3)
    ]
    assert list(grids[0]) == [f"{method}/{layer}" for method, layer in CELLS]
    for method, layer in CELLS:
        expected = reference.heatmaps(method, layer, x, targets)
        alone = xaiwsol.attribute(model, x, method, layer, targets, device=device)
        for maps in (*grids, alone):
            assert distances(maps[f"{method}/{layer}"], expected).max() < 1e-6, (method, layer)


def test_resnet50_equals_captum_in_float32(data, device):
    model = timm.create_model("resnet50.tv_in1k", pretrained=True).eval()
    paths = list(find_files(data / "imagenet-500").values())[:3]
    pixels = np.stack([resized(load(path), 224, 224) for path in paths])
    x = Preprocessing.from_timm(model.pretrained_cfg).normalized(torch.from_numpy(pixels))
    maps, reference = xaiwsol.attribute(model, paths, device=device), SplitResNet(model)
    targets = model(x).argmax(1)
    for method, layer in CELLS:
        expected = reference.heatmaps(method, layer, x.contiguous(), targets)
        assert np.median(distances(maps[f"{method}/{layer}"], expected)) < 0.01, (method, layer)


class Net(nn.Module):
    def __init__(self, relus):
        super().__init__()
        torch.manual_seed(0)
        self.relus = nn.ModuleList(relus) if isinstance(relus[0], nn.Module) else relus
        self.first, self.second = nn.Conv2d(3, 6, 3), nn.Conv2d(6, 6, 3, padding=1)
        self.norm, self.head = nn.BatchNorm2d(6), nn.Linear(6, 4)

    def forward(self, x):
        x = F.max_pool2d(self.relus[0](self.first(x)), 3, 2, 1)
        x = self.relus[1](self.second(self.norm(x)) + x)
        return self.head(F.max_pool2d(x, 3, 2, 1).mean((2, 3)).view(len(x), -1))


@pytest.mark.parametrize(
    "relus",
    [
        [nn.ReLU(inplace=True)] * 2,
        [F.relu, torch.relu_],
        [lambda x: x.relu(), lambda x: F.relu(x, inplace=True)],
    ],
)
def test_a_relu_is_caught_however_it_is_called(relus):
    expected = xaiwsol.attribute(
        randomized(Net([nn.ReLU(), nn.ReLU()])).double(), images(2, 16), layer=0
    )
    maps = xaiwsol.attribute(randomized(Net(relus)).double(), images(2, 16), layer=0)
    assert distances(maps["gbp/0"], maps["saliency/0"]).min() > 0.1
    for cell, heatmaps in expected.items():
        assert distances(maps[cell], heatmaps).max() < 1e-12


@pytest.mark.parametrize("layer", ["0", "first", "second"])
def test_deeplift_sums_to_the_change_in_the_logit(layer):
    """Through overlapping pools with an uneven baseline, and inside a residual block."""
    model, x = randomized(Net([F.relu, F.relu])).double(), images(3, 16)
    (maps,) = xaiwsol.attribute(model, x, "deeplift", layer, target=1).values()
    logits = model(x)
    if layer != "0":
        model.get_submodule(layer).register_forward_hook(lambda _, __, output: output * 0)
    change = logits - model(x * (layer != "0"))
    assert maps.sum((1, 2)) == pytest.approx(change[:, 1].detach().numpy(), abs=1e-12)


def test_the_users_model_and_images_come_back_untouched():
    model, x = tiny_resnet().train(), images(2).float()
    model.layer1.eval()
    before, x_before, threads = copy.deepcopy(model), x.clone(), torch.get_num_threads()
    xaiwsol.attribute(model, x, batch_size=1)
    for module, old in zip(model.modules(), before.modules(), strict=True):
        assert module.training == old.training and not module._forward_hooks
    torch.testing.assert_close(
        model.state_dict(), before.state_dict(), rtol=0, atol=0, check_stride=True
    )
    assert all(
        parameter.grad is None and parameter.requires_grad for parameter in model.parameters()
    )
    assert torch.equal(x, x_before) and torch.get_num_threads() == threads


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_it_works_in_any_autograd_mode(mode):
    model = tiny_resnet().double()
    expected = xaiwsol.attribute(model, images(2), layer=0)
    with mode():
        np.testing.assert_equal(xaiwsol.attribute(model, images(2), layer=0), expected)


def zero_a_channel(x):
    x[:, 0] *= 0
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "another path"),
        (zero_a_channel, "in place"),
        (lambda x: x + torch.from_numpy(x.detach().numpy() ** 2), "cannot be reproduced"),
        (lambda x: x - x.mean(0), "cannot be reproduced"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        xaiwsol.attribute(Net([function, F.relu]).double(), images(2, 16), layer=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "gradcum"}, "Unknown method 'gradcum'"),
        ({"layer": 5}, "Unknown layer '5'"),
        ({"method": "gbp", "layer": 4}, "gbp/4 has no map"),
        ({"target": 7}, "classes, 0 to 6"),
        ({"target": [1, 2, 3]}, "one class number, or 2"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        xaiwsol.attribute(tiny_resnet(), images(2), **arguments)
