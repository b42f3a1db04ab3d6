import numpy as np
import pytest
import torch
from PIL import Image

import xaiwsol
from tests.samples import IDS, tiny_resnet
from xaiwsol.attribution import batches

X = torch.randn(3, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def test_every_kind_of_image_gives_the_same_map(photos):
    explain = xaiwsol.Explainer(tiny_resnet(), "gradcam", 3)
    photo = Image.open(path := photos / IDS[0])
    pixels = np.array(photo)
    normalised = (np.array(photo.resize((64, 64), Image.BILINEAR), np.float32) / 255 - 0.5) / 0.25
    tensor = torch.from_numpy(normalised).permute(2, 0, 1)
    expected = explain(path)["gradcam/3"]
    planes = torch.from_numpy(pixels).permute(2, 0, 1)
    for image in (str(path), [photo], pixels, pixels[None], planes, tensor, tensor[None].numpy()):
        np.testing.assert_allclose(explain(image)["gradcam/3"], expected, atol=1e-6)


def test_targets_by_number_or_name():
    explain = xaiwsol.Explainer(model := tiny_resnet(), "gradcam", 3, classes=list("abcdefg"))
    assert explain(X).targets.tolist() == model(X).argmax(1).tolist()
    for target in (["b", 6, "a"], torch.tensor([1, 6, 0]), np.array([1, 6, 0])):
        maps = explain(X, target)
        assert (maps.targets.tolist(), maps.names) == ([1, 6, 0], ["b", "g", "a"])
    titles = [text.get_text().removeprefix("explained: ") for text in maps.plot().axes[0].texts]
    assert {"gradcam/3", "g"} <= set(titles)
    for target in (7, -1, "h", [1, 2], 1.5):
        with pytest.raises(xaiwsol.InputError):
            explain(X, target)


def test_floats_with_the_channels_last_are_refused():
    with pytest.raises(xaiwsol.InputError, match="channels first"):
        xaiwsol.attribute(tiny_resnet(), X.movedim(1, -1))


def test_the_model_is_recorded_once(monkeypatch):
    calls, record = [], batches.record
    monkeypatch.setattr(batches, "record", lambda *given: calls.append(1) or record(*given))
    monkeypatch.setattr("xaiwsol.attribution.engine.record", batches.record)
    explain = xaiwsol.Explainer(tiny_resnet())
    for image in X:
        explain(image)
    assert len(calls) == 1


def train(model):
    model.train()(X).square().sum().backward()
    torch.optim.SGD(model.parameters(), 0.01, fused=True).step()


CHANGES = {
    "a step": train,
    "statistics": lambda model: model.train()(X),
    "data": lambda model: model.layer4[1].conv2.weight.data.neg_(),
    "swapped rows": lambda model: model.fc.weight.data.copy_(model.fc.weight.data.flip(0)),
    "another head": lambda model: setattr(model, "fc", torch.nn.Linear(32, 3)),
    "an activation": lambda model: setattr(model, "act1", torch.nn.Tanh()),
    "a setting": lambda model: setattr(model.bn1, "eps", 1.0),
    "a hook": lambda model: model.layer2.register_forward_hook(lambda *io: io[2].flip(1)),
    "double": lambda model: model.double(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_maps_are_never_of_stale_weights(change, device):
    model = tiny_resnet()
    explain = xaiwsol.Explainer(model, "gradcam,deeplift", 3, device=device)
    explain(X[0], 1)
    CHANGES[change](model)
    expected = xaiwsol.attribute(model, X[0], "gradcam,deeplift", 3, 1, device=device)
    for cell, maps in explain(X[0], 1).items():
        assert (maps == expected[cell]).all()
