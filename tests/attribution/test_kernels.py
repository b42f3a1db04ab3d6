import numpy as np
import pytest
import torch
import torch.nn.functional as F

import xaiwsol
from tests.samples import tiny_resnet
from xaiwsol.attribution import kernels
from xaiwsol.attribution.kernels import Geometry


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape and (ours - theirs).norm() <= 1e-5 * theirs.norm()


def check(x, weight, geometry):
    bias = torch.randn(len(weight))
    padding, stride, dilation, groups = geometry
    expected = F.conv2d(x.requires_grad_(), weight, bias, stride, padding, dilation, groups)
    other = torch.randn_like(expected)
    back = kernels.convolution_back(weight, geometry, x.shape, expected.shape)
    assert_close(back(other), torch.autograd.grad(expected, x, other)[0])
    x, expected = x.detach(), expected.detach()
    assert_close(kernels.convolution(weight, bias, geometry, x.shape)(x), expected)
    fused = kernels.convolution(weight, bias, geometry, x.shape, with_relu=True)
    assert_close(fused(x, other), (expected + other).relu())


@pytest.mark.parametrize("seed", range(60))
def test_any_convolution_equals_torchs_both_ways(seed):
    random, _ = np.random.default_rng(seed), torch.manual_seed(seed)

    def pair(*choices):
        return random.choice(choices, 1 + seed % 2).repeat(2 - seed % 2).tolist()

    groups, inputs, outputs = random.choice([1, 1, 3]), *random.choice([1, 3, 10], 2)
    geometry = Geometry(pair(0, 0, 1, 3), pair(1, 2, 3), pair(1, 1, 1, 2), int(groups))
    x = torch.randn(seed % 3 + 1, groups * inputs, *pair(13, 14, 16))
    check(x, torch.randn(groups * outputs, inputs, *pair(1, 1, 2, 3, 7)), geometry)


@pytest.mark.parametrize("shape", [(1, 4, 4), (2, 7, 7), (3, 1, 9), (1, 30, 13), (5, 18, 61)])
def test_winograds_algorithm_equals_torchs(shape, monkeypatch):
    monkeypatch.setattr(kernels, "_LEAST_CHANNELS", 1)
    monkeypatch.setattr(kernels, "_LEAST_TILES", 1)
    torch.manual_seed(0)
    check(torch.randn(shape[0], 5, *shape[1:]), torch.randn(18, 5, 3, 3), Geometry([1, 1]))


def test_a_kernel_as_large_as_its_input_is_a_linear_layer():
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, 5, 4, 3), torch.randn(6, 5, 4, 3), torch.randn(6)
    assert_close(kernels.dense(x, weight, bias), F.conv2d(x, weight, bias))
    check(x, weight, Geometry([0, 0]))


@pytest.mark.parametrize("outputs, side, padding", [(1, 5, 1), (6, 1, 1), (6, 1, 2), (6, 4, 0)])
def test_one_channel_or_one_pixel_is_added_to_as_well(outputs, side, padding):
    torch.manual_seed(0)
    geometry = Geometry([padding] * 2, [2, 2])
    check(torch.randn(2, 3, side, side), torch.randn(outputs, 3, 3, 3), geometry)


def test_plain_torch_serves_without_onednn(monkeypatch):
    x = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    fast = xaiwsol.attribute(tiny_resnet(), x)
    monkeypatch.setattr(kernels, "_mkldnn", object())
    for cell, maps in xaiwsol.attribute(tiny_resnet(), x).items():
        assert np.linalg.norm(maps - fast[cell]) < 1e-3 * np.linalg.norm(maps), cell
