import json
import os
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

import xaiwsol as api
from tests.samples import IDS, tiny_resnet, write_study


@pytest.fixture
def ws(xaiwsol, photos):
    return api.Workspace("workspace")


def attribute(ws, **options):
    usual = {"annotations": "photos/metadata", "method": "gradcam", "name": "a"}
    return ws.attribute("photos", **usual | options)


def test_a_module_and_its_spec_make_one_run(ws, xaiwsol, tiny_model):
    model = tiny_resnet()
    assert attribute(ws, model=model, layer=[3, "4"], limit=3) == ["a/gradcam/3", "a/gradcam/4"]
    words = "attribute photos --annotations photos/metadata --method gradcam --layer 3,4 --name a"
    xaiwsol(*words.split())
    expected = api.attribute(model, [f"photos/{image}" for image in IDS], "gradcam", 3)
    assert list(ws["a/gradcam/3"]) == IDS
    np.testing.assert_allclose([*ws["a/*/3"].values()], expected["gradcam/3"], atol=1e-6)


def test_results_are_what_the_commands_print(ws, xaiwsol):
    runs = attribute(ws, model=tiny_resnet(), layer="3,4")
    table = ws.report(runs, metric="v2", delta=[30, 50], baseline=runs[1])
    words = "report", *runs, "--metric", "v2", "--delta", "30,50", "--baseline", runs[1]
    assert table.records() == xaiwsol.json(*words)
    assert f"{table}\n" == xaiwsol(*words).stdout
    assert "<table" in table._repr_html_() and "<table" in runs._repr_html_()
    assert ws.score(curves=True).records() == xaiwsol.json("score", "--curves")
    assert json.loads(str(ws.runs(format="json"))) == ws.runs().records()


def test_a_module_that_was_trained_further_does_not_resume_its_old_run(ws):
    attribute(ws, model=(model := tiny_resnet()), layer=4, limit=2)
    model.fc.weight.data *= 2
    with pytest.raises(api.InputError, match="weights"):
        attribute(ws, model=model, layer=4)


def test_a_function_is_known_by_its_code_and_what_it_closes_over(ws):
    def scaled(power):
        def mine(model, images, targets):
            return images.abs() ** power

        return mine

    model = tiny_resnet()
    attribute(ws, model=model, method=scaled(1), limit=2)
    assert attribute(ws, model=model, method=scaled(1), limit=4) == ["a/mine"]
    with pytest.raises(api.InputError, match="code"):
        attribute(ws, model=model, method=scaled(2))
    assert len(ws["a/mine"]) == 4


def test_the_other_scores_come_with_the_error(ws):
    attribute(ws, method="center")
    attribute(ws, method="center", annotations=None, name="b")
    with pytest.raises(api.IncompleteError, match="b/center") as error:
        ws.score(["a", "b"], metric="v1")
    assert [record["run"] for record in error.value.output.records()] == ["a/center"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": 0}, "--limit"),
        ({"limit": 1.5}, "--limit"),
        ({"annotations": "none"}, "does not exist"),
        ({"shard": (2, 2)}, "--shard"),
        ({"split": "dev"}, "dev"),
        ({"method": "gradkam"}, "gradcam"),
        ({"model": 3}, "model"),
    ],
)
def test_bad_values_are_named(ws, options, message):
    with pytest.raises(api.InputError, match=message):
        attribute(ws, **{"model": tiny_resnet()} | options)


def settings():
    import gc
    import signal
    import sys

    import cv2
    import matplotlib

    return (
        torch.get_num_threads(),
        torch.is_grad_enabled(),
        torch.backends.cudnn.benchmark,
        torch.get_rng_state().tolist(),
        np.random.get_state()[1].tolist(),
        cv2.getNumThreads(),
        gc.get_threshold(),
        signal.getsignal(signal.SIGTERM),
        [*sys.path],
        {**os.environ},
        [*warnings.filters],
        repr(dict.items(matplotlib.rcParams)),
    )


def test_no_call_changes_the_module_or_the_process(xaiwsol):
    write_study(6)
    ws, model = api.Workspace("workspace"), tiny_resnet().train()
    model.conv1.requires_grad_(False)

    def state():
        flags = [m.training for m in model.modules()], [p.requires_grad for p in model.parameters()]
        weights = [(t.stride(), t.tolist()) for t in model.state_dict().values()]
        return flags, weights, [p.grad for p in model.parameters()], settings()

    def work(name):
        methods = ["gradcam", "smoothgrad", "lrp"]
        ws.attribute("photos", annotations="metadata", model=model, method=methods, name=name)
        ws.report(name, output=f"{name}.html")
        api.attribute(model, "photos/dark/0.png", methods).plot(f"{name}.png")
        api.training.finetune("photos", model=model, epochs=1, output=name)
        api.nbdt.decisions("photos/dark/0.png", model=model, output=f"{name}.svg")
        api.bovw.train("photos", classifier="linear-svm", output=f"{name}.bovw")

    untouched = state()[:3]
    work("first")  # whose imports may set what they like
    before = state()
    work("second")
    assert state() == before and before[:3] == untouched and Path("second.png").exists()
