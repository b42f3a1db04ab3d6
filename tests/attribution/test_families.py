"""One suite over every family of networks, with seeded weights and small inputs."""

import copy

import numpy as np
import pytest
import timm
import torch
import torchvision
from captum.attr import GuidedBackprop, LayerGradCam, Saliency
from torch import nn

import xaiwsol
from tests.samples import randomized
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.program import record
from xaiwsol.errors import InputError

# Each model's input size, its options, and the modules that layers 1 to 4 must be.
FAMILIES = {
    "resnet18": (64, {}, "layer1 layer2 layer3 layer4"),
    "vgg11": (64, {"mlp_ratio": 0.01}, "features.9 features.14 features.19 features"),
    "densenet121": (64, {"block_config": (2, 2, 2, 2)}, "features.denseblock{}"),
    "inception_v3": (107, {}, "Conv2d_4a_3x3 Mixed_5d Mixed_6e Mixed_7c"),
    "mobilenetv2_035": (64, {}, "blocks.1 blocks.2 blocks.4 bn2"),
    "mobilenetv3_small_050": (64, {}, "blocks.0 blocks.1 blocks.3 blocks"),
    "efficientnet_b0": (64, {}, "blocks.1 blocks.2 blocks.4 bn2"),
    "convnext_atto": (64, {"ls_init_value": 0.5}, "stages.0 stages.1 stages.2 stages"),
    "convnextv2_atto": (64, {}, "stages.0 stages.1 stages.2 stages"),
    "vit_tiny_patch16_224": (
        64,
        {"img_size": 64, "depth": 8},
        "blocks.1 blocks.3 blocks.5 blocks.6",
    ),
    "swin_tiny_patch4_window7_224": (
        64,
        {"img_size": 64, "window_size": 4, "embed_dim": 24, "depths": (2, 2, 2, 2)},
        "layers.0 layers.1 layers.2 norm",
    ),
    "torchvision:resnet18": (64, {}, "layer1 layer2 layer3 layer4"),
    "torchvision:vgg11_bn": (64, {}, ""),
    "torchvision:densenet121": (64, {}, "features.denseblock{}"),
    "torchvision:googlenet": (
        64,
        {"init_weights": False, "transform_input": True},
        "conv3 inception3b inception4e inception5b",
    ),
    "torchvision:inception_v3": (
        107,
        {"init_weights": False, "aux_logits": False},
        "Conv2d_4a_3x3 Mixed_5d Mixed_6e Mixed_7c",
    ),
    "torchvision:mobilenet_v3_small": (64, {}, "features.1 features.3 features.8 features"),
    "torchvision:efficientnet_b0": (64, {}, "features.2 features.3 features.5 features"),
    "torchvision:convnext_tiny": (
        64,
        {"layer_scale": 0.5},
        "features.1 features.3 features.5 features",
    ),
    "torchvision:vit": (64, {}, ""),
    "torchvision:swin": (64, {}, "features.1 features.3 features.5 permute"),
}


def build(name, options):
    models = torchvision.models
    if name == "torchvision:vit":
        model = models.VisionTransformer(64, 16, 5, 2, 32, 64, num_classes=5)
        nn.init.normal_(model.heads.head.weight)
        return model
    if name == "torchvision:swin":
        return models.SwinTransformer([4, 4], 12, [2] * 4, [1, 2, 2, 4], [4, 4], num_classes=5)
    if name == "torchvision:vgg11_bn":  # without its hundred million weights
        head = (
            nn.AdaptiveAvgPool2d(3),
            nn.Flatten(),
            nn.Linear(4608, 40),
            nn.ReLU(True),
            nn.Linear(40, 5),
        )
        return nn.Sequential(models.vgg.make_layers(models.vgg.cfgs["A"], True), *head)
    if name.startswith("torchvision:"):
        return models.get_model(name.partition(":")[2], num_classes=5, **options)
    return timm.create_model(name, num_classes=5, **options)


@pytest.mark.parametrize("name", FAMILIES)
def test_family(name, device):
    size, options, stages = FAMILIES[name]
    torch.manual_seed(0)
    model = randomized(build(name, options)).double().to(device)
    for part in model.modules():  # true statistics, or a deep network's signal fades away
        part.momentum = 1
    model.train()(torch.randn(8, 3, size, size).double().to(device))
    model.eval()
    x, before = torch.randn(2, 3, size, size).double().to(device), copy.deepcopy(model.state_dict())
    layers = Layers(record(model, x)).stages
    assert list(layers) == ["1", "2", "3", "4"]
    if "{}" in stages:
        assert [layers[n].module for n in "123"] == [stages.format(n) for n in "123"]
    elif stages:
        assert [layer.module for layer in layers.values()] == stages.split()

    maps, alone = (xaiwsol.attribute(model, batch, target=1) for batch in (x, x[1:]))
    assert len(maps) == 18
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())

    def check(ours, theirs):
        theirs = torch.as_tensor(theirs).detach().cpu().numpy()
        assert np.linalg.norm(ours - theirs) <= 1e-6 * np.linalg.norm(theirs) > 1e-18

    for cell, heatmaps in maps.items():
        check(heatmaps[1:], alone[cell])

    with torch.no_grad():
        logits = model(x)[:, 1]
        check(maps["deeplift/0"].sum((1, 2)), logits - model(x * 0)[:, 1])
        for number, layer in layers.items():
            with model.get_submodule(layer.module).register_forward_hook(lambda _, __, y: y * 0):
                check(maps[f"deeplift/{number}"].sum((1, 2)), logits - model(x)[:, 1])

    check(
        maps["saliency/0"],
        Saliency(model).attribute(x.requires_grad_(), 1, abs=False).amax(1).abs(),
    )
    if not layers["2"].channels_last:
        check(
            maps["gradcam/2"],
            LayerGradCam(model, model.get_submodule(layers["2"].module)).attribute(x, 1)[:, 0],
        )
    if name in ("resnet18", "vgg11", "torchvision:resnet18", "torchvision:vgg11_bn"):
        check(maps["gbp/0"], GuidedBackprop(model).attribute(x, 1).sum(1))


def test_a_vits_last_block_is_refused():
    model = timm.create_model("vit_tiny_patch16_224", img_size=64, depth=2)
    with pytest.raises(InputError, match="patches get no gradient"):
        xaiwsol.attribute(model, torch.randn(1, 3, 64, 64), "gradcam", "blocks.1")


class Wrapped(nn.Module):
    def __init__(self, finish, activation=nn.ReLU, logits=3):
        super().__init__()
        torch.manual_seed(0)
        self.finish = finish
        self.body = nn.Sequential(
            nn.Conv2d(1, 4, 3), activation(), nn.Flatten(), nn.Linear(4 * 36, logits)
        )

    def forward(self, x):
        return self.finish(self.body(x))


GRAY = torch.randn(4, 1, 8, 8, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    "finish",
    [
        lambda z: {"features": z * 2, "logits": z},
        lambda z: (z, None, "note"),
        lambda z: z[:, :, None, None],
        lambda z: z.softmax(1),
        lambda z: z.log_softmax(1),
        torch.sigmoid,
    ],
)
def test_the_logits_are_found_in_any_output(finish):
    expected = xaiwsol.attribute(Wrapped(lambda z: z), GRAY, layer=0)
    np.testing.assert_equal(xaiwsol.attribute(Wrapped(finish), GRAY, layer=0), expected)


@pytest.mark.parametrize(
    "finish", [lambda z: z, lambda z: z.squeeze(), lambda z: z.sigmoid().view(-1)]
)
def test_a_single_logit_speaks_for_class_1(finish):
    model = Wrapped(finish, logits=1)
    logits, for_it = (
        model.body(GRAY).detach().numpy(),
        xaiwsol.attribute(model, GRAY, "deeplift", 0, 1)["deeplift/0"],
    )
    np.testing.assert_allclose(
        for_it.sum((1, 2)), logits[:, 0] - model.body(GRAY * 0)[0].item(), atol=1e-5
    )
    predicted = xaiwsol.attribute(model, GRAY, "deeplift", 0)["deeplift/0"]
    np.testing.assert_allclose(predicted, for_it * np.sign(logits)[:, None], atol=1e-6)


def test_the_guided_rule_for_a_smooth_rectifier():
    model = Wrapped(lambda z: z, nn.GELU)
    x = GRAY.clone().requires_grad_()
    z = model.body[0](x)
    (slope,) = torch.autograd.grad(model.body[1](z).sum(), z)
    (expected,) = torch.autograd.grad(
        z, x, slope.relu() * model.body[3].weight[2].view(4, 6, 6).relu()
    )
    np.testing.assert_allclose(
        xaiwsol.attribute(model, GRAY, "gbp", 0, 2)["gbp/0"], expected[:, 0], atol=1e-6
    )
    with pytest.raises(InputError, match="has only tanh"):
        xaiwsol.attribute(Wrapped(lambda z: z, nn.Tanh), GRAY, "gbp", 0)
