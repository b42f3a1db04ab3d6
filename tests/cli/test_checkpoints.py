"""Checkpoints in the layouts that training libraries write."""

import argparse
import collections
import functools
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn
from torch.optim.swa_utils import AveragedModel

from tests.samples import NETWORK
from xaiwsol import attribute
from xaiwsol.errors import InputError
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.loading import load_classifier

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
SPEC = "net.py:network"


@pytest.fixture
def nets(xaiwsol):
    """The trained network and its average, neither with the weights that the code starts with."""
    Path("net.py").write_text(NETWORK)
    found = [load_classifier(SPEC).module for _ in range(2)]
    for shift, net in enumerate(found, 1):
        for tensor in net.state_dict().values():
            tensor += shift
    return found


def load(weights="w.pth", spec=SPEC, **options):
    return load_classifier(ModelChoice(spec, Path(weights), **options))


def assert_loads(net, weights="w.pth"):
    torch.testing.assert_close(load(weights).module.state_dict(), net.state_dict(), rtol=0, atol=0)


def wrapped(**parts):
    return nn.ModuleDict(parts).state_dict()


class Settings(dict):
    pass


class RunsCode:
    def __reduce__(self):
        return exec, ("open('ran', 'w')",)


OBJECTS = {
    "hyper_parameters": Settings(root=Path("data"), loss=nn.MSELoss(), make=functools.partial(int)),
    "history": collections.defaultdict(list, loss=[np.float32(1), np.arange(3)]),
    "recent": collections.deque([1.0]),
    "other": RunsCode(),
}
LOSS = nn.BCEWithLogitsLoss(pos_weight=torch.ones(5))
LAYOUTS = {
    "lightning": lambda net: {"state_dict": wrapped(model=net, criterion=LOSS), **OBJECTS},
    "any prefix": lambda net: {"state_dict": wrapped(backbone=nn.ModuleDict({"_orig_mod": net}))},
    "a loss among the layers": lambda net: net.state_dict() | wrapped(loss_fn=LOSS),
    "any entry": lambda net: {"best": {"params": net.state_dict()}, "rng": torch.get_rng_state()},
    "averaged": lambda net: AveragedModel(net).state_dict(),
    "registered twice": lambda net: wrapped(a=net, b=net),
    "whole module": lambda net: net,
    "module in a dict": lambda net: {"model": nn.ModuleDict({"module": net}), "epoch": 3},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_weights_are_found_and_no_code_runs(nets, layout):
    torch.save(LAYOUTS[layout](nets[0].to(memory_format=torch.channels_last)), "w.pth")
    assert_loads(nets[0])
    assert not load().notes and not Path("ran").exists()


TWINS = {
    "state_dict_ema": lambda a, b: {"state_dict_ema": b.state_dict(), "state_dict": a.state_dict()},
    "model_ema": lambda a, b: {"model": a.state_dict(), "model_ema": AveragedModel(b).state_dict()},
    "current_model_state": lambda a, b: {
        "current_model_state": wrapped(model=b),
        "state_dict": wrapped(model=a),
        "averaging_state": {"n_averaged": torch.tensor(3)},
    },
    "swa": lambda a, b: {"state_dict": wrapped(swa=AveragedModel(b), net=a)},
}


@pytest.mark.parametrize("twin", TWINS)
def test_a_second_set_of_weights_is_told_of_and_can_be_chosen(xaiwsol, nets, twin):
    torch.save(TWINS[twin](*nets), "w.pth")
    assert_loads(nets[0])
    (note,) = load().notes
    for weights in (f"w.pth:{twin}", note.split()[-1].rstrip(".")):
        assert_loads(nets[1], weights)
    assert twin in xaiwsol("layers", "--model", SPEC, "--weights", "w.pth").stdout
    assert ModelChoice(SPEC, Path(f"w.pth:{twin}")).short_name == f"w-{twin}"


def test_two_readings_are_refused_with_a_way_out(nets):
    for saved, message in (
        (wrapped(student=nets[0], teacher=nets[1]), "several times: student, teacher"),
        (wrapped(student=nets[0], head=nn.Linear(5, 2)), "has head.weight, head.bias. If they"),
    ):
        torch.save(saved, "w.pth")
        with pytest.raises(InputError, match=f"{message}.*w.pth:student"):
            load()
        assert_loads(nets[0], "w.pth:student")
    with pytest.raises(InputError, match="'ema' does not name"):
        load("w.pth:ema")


def test_torchscript_gives_its_weights(nets):
    torch.jit.script(nets[0]).save("w.pth")
    assert_loads(nets[0])
    torch.jit.script(nn.Linear(2, 2)).save("w.pth")
    with pytest.raises(InputError, match=r"TorchScript model w\.pth does not fit"):
        load()


def test_numpy_1_scalars_and_the_old_format(nets):
    saved = {"state_dict": nets[0].state_dict(), "best": np.float64(0.5)}
    torch.save(saved, "w.pth", _use_new_zipfile_serialization=False)
    Path("w.pth").write_bytes(Path("w.pth").read_bytes().replace(b"numpy._core", b"numpy.core"))
    assert_loads(nets[0])
    torch.save(saved | {"x": RunsCode()}, "w.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match="could run code"):
        load()
    assert not Path("ran").exists()


def test_missing_and_foreign_files(nets):
    save_file(nets[0].state_dict(), "epoch-3.safetensors")
    assert_loads(nets[0], "epoch-3.safetensors")
    with pytest.raises(InputError, match=r"There is no file w\.pth"):
        load()
    Path("w.pth").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="not a PyTorch checkpoint"):
        load()


def test_a_damaged_pickle_is_loaded_or_refused(nets):
    torch.save(LAYOUTS["lightning"](nets[0]) | {"whole": nets[0][:2]}, "good.pth")
    with zipfile.ZipFile("good.pth") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    rng = random.Random(0)
    for _ in range(40):
        damaged = bytearray(files["good/data.pkl"])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        with zipfile.ZipFile("w.pth", "w") as archive:
            for name, content in (files | {"good/data.pkl": damaged}).items():
                archive.writestr(name, content)
        try:
            load(input_size=(32, 32))
        except InputError as error:
            assert "w.pth" in str(error)


def test_timms_options_give_the_preprocessing(xaiwsol):
    args = argparse.Namespace(gp=None, img_size=96, input_size=None, mean=[0.1], std=None)
    weights = timm.create_model("test_resnet", num_classes=4).state_dict()
    torch.save({"arch": "test_resnet", "args": args, "state_dict": weights}, "w.pth")
    own = load(spec="test_resnet").preprocessing
    assert (own.size, own.mean) == ((96, 96), (0.1,) * 3)
    assert load(spec="test_resnet", input_size=(64, 64)).preprocessing.size == (64, 64)


def test_transform_input_is_as_trained_or_asked_for(xaiwsol):
    spec = "torchvision:googlenet"
    weights = torchvision.models.googlenet(init_weights=False, aux_logits=False).state_dict()
    torch.save(weights, "w.pth")
    with pytest.raises(InputError, match=r"googlenet\.DEFAULT.*googlenet\.NONE"):
        load(spec=spec)
    asked = load(spec=f"{spec}.DEFAULT")
    torch.save({"model": weights, "args": argparse.Namespace(weights=None)}, "w.pth")
    stated = load(spec=spec)
    assert (asked.module.transform_input, stated.module.transform_input) == (True, False)
    assert stated.architecture == f"{spec}.NONE" and "transform_input is off" in stated.notes[0]
    assert asked.weights_hash() == stated.weights_hash()


def test_a_network_with_no_classifier_needs_one(xaiwsol, monkeypatch):
    create = functools.partial(timm.create_model, pretrained=False, depth=1, img_size=224)
    spec = "vit_small_patch16_224.dino"
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: create(spec))
    assert "has no classifier" in xaiwsol("layers", "--model", spec, code=1).stderr
    for name in (spec, "vit_xsmall_patch16_clip_224.tinyclip_yfcc15m"):
        with pytest.raises(InputError, match="has no classifier"):
            attribute(create(name), torch.zeros(1, 3, 224, 224))
    assert len(load_classifier(spec, for_training=True).classes) == 0
    torch.save(create(spec, num_classes=4).state_dict(), "w.pth")
    assert len(load(spec=spec).classes) == 4


def test_an_input_size_beyond_the_limit_is_refused():
    with pytest.raises(InputError, match="4,096"):
        load_classifier(ModelChoice("resnet18", input_size=(224, 10**6)))
