"""What is asked for is made or refused, and of the defaults what can be made is."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import xaiwsol
from tests.attribution.networks import Net, X
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.methods import choose_cells
from xaiwsol.errors import InputError


def notes_of(model, *methods):
    return MapMaker(model, X[:1], choose_cells(methods, [])).notes


def test_an_operation_without_a_rule_leaves_the_plain_gradients():
    model = Net(lambda _, a: a.cumprod(1).mean((2, 3)))
    with pytest.warns(UserWarning, match="Not made"):
        assert {cell.split("/")[0] for cell in xaiwsol.attribute(model, X)} == {
            "gradcam",
            "saliency",
        }
    deeplift, guided = notes_of(model)
    assert "deeplift/4" in deeplift and "gbp/3" in guided and "'cumprod'" in guided
    with pytest.raises(InputError, match="not defined for this model's operation 'cumprod'"):
        xaiwsol.attribute(model, X, "gradcam,deeplift")


class Twice(Net):
    def forward(self, x):
        return self.fc((self.body(x) + self.body(x.flip(3))).mean((2, 3)))


@pytest.mark.parametrize("asked", [("gradcam", 4), ("layercam",), ("fusion",)])
def test_a_backbone_that_runs_twice_has_no_stages(asked):
    with pytest.raises(InputError, match=r"Layers 1 to 4 are absent .* \(body\) runs twice"):
        xaiwsol.attribute(Twice(), X, *asked)


def test_the_last_layers_gradient_is_mapped_where_it_is_not_constant():
    model = Net(lambda net, a: net.part(a.flatten(1)), lambda: nn.Linear(72, 8))
    maps = xaiwsol.attribute(model, X, layer=4, target=1)
    g = (model.fc.weight[1] @ model.part.weight).detach().view(1, 8, 3, 3)
    saliency = F.avg_pool2d((g.sum((2, 3), keepdim=True) * g).mean(1), 2, stride=1, padding=1)
    np.testing.assert_allclose(maps["saliency/4"][:1], saliency, atol=1e-7)
    assert len(maps) == 4 and len(xaiwsol.attribute(model, X)) == 18
    with pytest.warns(UserWarning, match="saliency/4, gbp/4. Behind global pooling"):
        assert list(xaiwsol.attribute(Net(), X, layer=4)) == ["gradcam/4", "deeplift/4"]
    with pytest.raises(InputError, match="saliency/body has no map"):
        xaiwsol.attribute(Net(), X, "saliency", "body")


def test_a_layer_that_no_method_takes_is_refused():
    with pytest.raises(InputError, match="No layer can be chosen for fusion"):
        xaiwsol.attribute(Net(), X, "fusion", 3)


def failing_when_enlarged(error):
    def check(x):
        if x.shape[2:] != X.shape[2:]:
            raise error
        return x

    return Net(before=check)


def test_only_the_input_size_changes_fusions_views():
    mismatch = RuntimeError("The size of tensor a (401) must match the size of tensor b (197)")
    fixed = [failing_when_enlarged(e) for e in (ValueError(), AssertionError(), mismatch)]
    fixed.append(Net(before=lambda x: x[..., :48, :48]))
    maps = [xaiwsol.attribute(model, X, "fusion")["fusion"] for model in fixed]
    np.testing.assert_allclose(maps[1:], [maps[0]] * 3, atol=1e-5)
    assert "not enlarged" in notes_of(fixed[0], "fusion")[0] and not notes_of(Net(), "fusion")
    with pytest.raises(InputError, match="not for its size: cuDNN error"):
        xaiwsol.attribute(failing_when_enlarged(RuntimeError("cuDNN error")), X, "fusion")


def test_an_input_beyond_the_limit_is_refused():
    with pytest.raises(InputError, match=r"100000×100000 pixels.*4,096"):
        xaiwsol.attribute(Net(), torch.zeros(()).expand(1, 3, 100_000, 100_000))


@pytest.mark.parametrize(
    ("logits", "finish", "expected"),
    [
        (1, nn.Identity(), lambda z: z.sigmoid()[0]),
        (3, nn.Sigmoid(), lambda z: z.sigmoid()[1]),
        (3, nn.Identity(), lambda z: z.softmax(0)[1]),
    ],
)
def test_deletion_measures_the_models_own_probability(logits, finish, expected):
    model, blank = Net(logits=logits), 0 * X[:1]
    explain = xaiwsol.Explainer(nn.Sequential(model, finish), "gradcam", 0)
    measured = explain.score(blank, 1)["gradcam/0"]["deletion"].value
    assert measured == pytest.approx(100 * expected(model(blank)[0]).item(), abs=1e-3)
