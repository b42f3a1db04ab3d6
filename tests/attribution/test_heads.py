"""The poolings and heads that people build, against autograd and DeepLIFT's sum."""

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from captum.attr import GuidedBackprop
from torch import nn

import xaiwsol
from tests.attribution.networks import Net, X
from xaiwsol.attribution.max_pools import MaxPoolRule
from xaiwsol.attribution.program import record
from xaiwsol.errors import InputError


def mean(a):
    return a.mean((2, 3))


def tokens(a):
    return a.flatten(2).transpose(1, 2)


def gem(a, power):
    return F.avg_pool2d(a.clamp(min=1e-6).pow(power), a.shape[2:]).pow(1 / power).flatten(1)


def attention(net, a, masked=False):
    scores = net.part(tokens(a))
    if masked:
        scores = scores.masked_fill(torch.arange(9)[:, None] > 6, -torch.inf)
    return (scores.softmax(1) * tokens(a)).sum(1)


def query(net, a):
    rows = tokens(a).transpose(0, 1)
    return net.part(rows.mean(0, keepdim=True), rows, rows)[0][0]


def bilinear(net, a):
    pairs = (torch.bmm(a.flatten(2), tokens(a)) / 9).flatten(1)
    return net.part(F.normalize(pairs.sign() * (pairs.abs() + 1e-10).sqrt()))


def linear(inputs=8, outputs=8):
    return lambda: nn.Linear(inputs, outputs)


HEADS = {
    "adaptive max": (lambda _, a: F.adaptive_max_pool2d(a, 1).flatten(1),),
    "adaptive max 2": (lambda n, a: n.part(F.adaptive_max_pool2d(a, 2).flatten(1)), linear(32)),
    "max 1d": (lambda _, a: F.adaptive_max_pool1d(a.flatten(2), 1)[..., 0],),
    "maxout": (lambda n, a: F.max_pool1d(n.part(mean(a)), 2), linear(8, 16)),
    "concat": (
        lambda n, a: n.part(torch.cat([F.adaptive_max_pool2d(a, 1).flatten(1), mean(a)], 1)),
        linear(16),
    ),
    "amax": (lambda _, a: a.amax((2, 3)),),
    "max over dims": (lambda _, a: a.max(3)[0].max(2).values,),
    "max, images second": (lambda _, a: tokens(a).transpose(0, 1).max(0).values,),
    "top k": (lambda _, a: a.flatten(2).topk(3).values.mean(2) + a.flatten(2).min(2)[0],),
    "gem": (lambda _, a: gem(a, 3),),
    "learnt gem": (lambda n, a: gem(a, n.part.weight), lambda: nn.PReLU(init=3)),
    "lp": (lambda _, a: F.lp_pool2d(a + 1e-3, 2, 3).flatten(1),),
    "logsumexp": (lambda _, a: (5 * a).logsumexp((2, 3)) / 5,),
    "deviation": (lambda _, a: sum(torch.std_mean(a, (2, 3))),),
    "attention": (attention, linear(8, 1)),
    "masked attention": (lambda n, a: attention(n, a, True), linear(8, 1)),
    "query": (query, lambda: nn.MultiheadAttention(8, 2)),
    "transformer": (
        lambda n, a: n.part(tokens(a).transpose(0, 1)).mean(0),
        lambda: nn.TransformerEncoderLayer(8, 2, 16),
    ),
    "normalize": (
        lambda n, a: F.linear(F.normalize(mean(a)), F.normalize(n.part.weight)),
        linear(),
    ),
    "bare norm": (lambda _, a: mean(a) / mean(a).norm(dim=1, keepdim=True),),
    "cosine": (lambda n, a: F.cosine_similarity(mean(a)[:, None], n.part.weight, 2), linear()),
    "prototypes": (lambda n, a: -torch.cdist(mean(a), n.part.weight), linear()),
    "einsum": (lambda n, a: torch.einsum("bchw,kc->bk", a, n.part.weight), linear()),
    "einsum of two": (lambda _, a: torch.einsum("bchw,bhw->bc", a, a.mean(1).sigmoid()),),
    "bilinear": (bilinear, linear(64)),
    "lstm": (lambda n, a: n.part(tokens(a))[0][:, -1], lambda: nn.LSTM(8, 8, batch_first=True)),
    "gru, images second": (
        lambda n, a: n.part(tokens(a).transpose(0, 1))[1].mean(0),
        lambda: nn.GRU(8, 8, 2, dropout=0.5, bidirectional=True),
    ),
    "batch norm": (
        lambda n, a: n.part(mean(a)),
        lambda: nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 16), nn.GLU()),
    ),
    "channel gate": (
        lambda n, a: mean(a * n.part(mean(a)[:, None]).sigmoid().mT[..., None].expand_as(a)),
        lambda: nn.Conv1d(1, 1, 3, padding=1),
    ),
    "squeeze": (lambda _, a: F.adaptive_avg_pool2d(a, 1).squeeze(),),
}


@pytest.mark.parametrize("name", HEADS)
def test_head(name, device):
    model, x = Net(*HEADS[name]).double().to(device), X.double().to(device)
    maps = xaiwsol.attribute(model, x, target=1)
    alone = xaiwsol.attribute(model, x[1:2], "deeplift", (0, 4), target=1)
    assert len(maps) == 18 and all(np.isfinite(own).all() for own in maps.values())
    for cell in alone:
        np.testing.assert_allclose(maps[cell][1:2], alone[cell], atol=1e-9)

    with torch.backends.cudnn.flags(enabled=False):
        logits = model(x.requires_grad_())[:, 1]
        (gradient,) = torch.autograd.grad(logits.sum(), x)
    np.testing.assert_allclose(maps["saliency/0"], gradient.amax(1).abs().cpu(), atol=1e-9)

    single = xaiwsol.attribute(model.float(), x.float(), "deeplift", (0, 4), target=1)
    model.double()
    for layer in range(5):
        features = model.body[layer:](0 * model.body[:layer](x))
        baseline = model.fc(model.head(model, features).nan_to_num())[:, 1]
        change, cell = (logits - baseline).detach().cpu(), f"deeplift/{layer}"
        np.testing.assert_allclose(maps[cell].sum((1, 2)), change, atol=1e-6)
        if cell in single:
            np.testing.assert_allclose(single[cell].sum((1, 2)), change, atol=1e-3)


def test_the_guard_in_normalize_is_no_rectifier():
    model = Net(*HEADS["normalize"]).double()
    for target in range(3):
        np.testing.assert_allclose(
            xaiwsol.attribute(model, X, "gbp", 0, target)["gbp/0"],
            GuidedBackprop(model).attribute(X.double().requires_grad_(), target).sum(1),
            atol=1e-12,
        )


def test_a_vit_with_a_cosine_head_is_read_before_its_last_block():
    torch.manual_seed(0)
    vit = timm.create_model("vit_tiny_patch16_224", img_size=48, depth=5, num_classes=0)
    model = Net(lambda net, features: F.normalize(features) @ net.part.weight.T, linear(192))
    model.body = vit
    assert np.ptp(xaiwsol.attribute(model, X, "gradcam", 4)["gradcam/4"], axis=(1, 2)).all()


def test_rounding_in_a_baseline_does_not_move_deeplift_in_a_max_pool():
    step = record(Net(), X).steps[3]
    baseline = F.pad(torch.ones(1, 3, 46, 46), (1, 1, 1, 1), value=0.5)
    noisy = baseline + torch.finfo().eps * X[:1].round()
    exact, rounded = (
        MaxPoolRule(step, own).multipliers(X, torch.ones(3, 3, 24, 24)) for own in (baseline, noisy)
    )
    torch.testing.assert_close(rounded, exact, atol=1e-3, rtol=0)


def test_a_second_input_is_refused():
    class Two(Net):
        def forward(self, x, age):
            return super().forward(x) + age

    with pytest.raises(InputError, match=r"takes one input.*x, age\. Wrap it"):
        xaiwsol.attribute(Two(), X)
