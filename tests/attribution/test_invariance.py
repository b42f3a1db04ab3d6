"""What holds for every method."""

from functools import cache

import numpy as np
import pytest
import torch

import xaiwsol
from tests.samples import tiny_resnet, tiny_vit
from xaiwsol.attribution.attention_maps import ATTENTION_METHODS
from xaiwsol.attribution.methods import METHODS

pytestmark = pytest.mark.parametrize("method", METHODS)
X = torch.randn(3, 3, 64, 64, generator=torch.Generator().manual_seed(0))
TARGETS = [1, 5, 2]


def model_for(method):
    return tiny_vit() if method in ATTENTION_METHODS else tiny_resnet()


def maps_of(method, model, images=X, targets=TARGETS, **options):
    layers = METHODS[method].layers
    layer = "3" if "3" in layers else layers[-1:]
    (maps,) = xaiwsol.attribute(model, images, method, layer, targets, **options).values()
    return maps


@cache
def usual(method):
    return maps_of(method, model_for(method))


def are_close(a, b):
    return np.linalg.norm(a - b) <= 1e-3 * np.linalg.norm(b)


def test_a_map_depends_on_neither_the_batch_nor_the_callers_state(method):
    torch.manual_seed(1)
    model = model_for(method).train().requires_grad_(False)
    with torch.inference_mode():
        reversed_maps = maps_of(method, model, X.flip(0), TARGETS[::-1], batch_size=2)
    assert usual(method).shape[0] == 3 and usual(method).std((1, 2)).any()
    assert are_close(reversed_maps[::-1], usual(method))


def test_a_map_follows_its_class_wherever_that_stands(method):
    model = model_for(method)
    for weights in model.get_classifier().parameters():
        weights.data = weights.data.flip(0)
    assert are_close(maps_of(method, model, targets=[6 - t for t in TARGETS]), usual(method))


def test_a_map_depends_on_the_weights(method):
    model = model_for(method)
    (
        model.blocks[0].attn.qkv if method in ATTENTION_METHODS else model.layer3[0].conv1
    ).weight.data.normal_()
    assert not are_close(maps_of(method, model), usual(method))


def test_a_method_says_what_it_is(method):
    assert all(METHODS[method].about)
