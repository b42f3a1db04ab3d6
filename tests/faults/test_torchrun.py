"""Two real torchrun nodes on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.faults.processes import assert_same_maps, stored
from tests.samples import MODEL, NETWORK
from xaiwsol.models.checkpoint import load_state

# With no batch statistics, shares add up to one batch. It also has a head that nothing uses.
GROUP_NORMS = """

def with_group_norms():
    model = network()
    for place in range(1, 15, 3):
        model[place] = nn.GroupNorm(2, 6)
    model[0].spare = nn.Linear(2, 2)
    return model
"""


@pytest.fixture
def nodes(device):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("there is no second GPU")

    def run(*commands):
        """Each command on a node of its own. Returns their exit codes, outputs and errors."""
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        launcher = (
            f"-m torch.distributed.run --nnodes {len(commands)} --master-addr 127.0.0.1 "
            f"--master-port {port}"
        )
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        started = [
            subprocess.Popen(
                [
                    sys.executable,
                    *f"{launcher} --node-rank {rank} -m xaiwsol {words} --device {device}".split(),
                ],
                env=environment | {"CUDA_VISIBLE_DEVICES": str(rank)},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            for rank, words in enumerate(commands)
        ]
        try:
            outputs, errors = zip(*(node.communicate(timeout=180) for node in started), strict=True)
        finally:
            for node in started:
                node.terminate()
        return [node.returncode for node in started], outputs, errors

    return run


def test_nodes_share_the_photos_and_a_bad_one_stops_neither(xaiwsol, nodes, device):
    words = f"attribute photos --annotations metadata {MODEL} --name b --limit 39"
    names = xaiwsol(*words.split(), "--device", device, "-w", "alone").stdout
    expected, photo = stored("alone"), Path("photos/dark/1.png")
    good = photo.read_bytes()
    photo.write_bytes(good[:200])
    codes, _, errors = nodes(f"{words} -w first", f"{words} -w second")
    assert codes == [1, 1] and "1 of 39 samples have no maps" in errors[0], errors
    assert [len(stored(workspace)) for workspace in ("first", "second")] == [18 * 20, 18 * 18]
    assert "lacks 1 of its 39" in xaiwsol("merge", "first", "second").stderr
    assert_same_maps(stored(), {k: m for k, m in expected.items() if k[1] != "dark/1.png"})

    photo.write_bytes(good)
    codes, outputs, errors = nodes(*[f"{words} --overwrite --check 3"] * 2)
    assert codes == [0, 0] and outputs == (names, ""), errors
    assert_same_maps(stored(), expected)
    assert "Deletion" in errors[0] and "Deletion" not in errors[1]


@pytest.mark.parametrize("device", ["cpu"])
def test_nodes_with_other_images_are_refused(nodes):
    words = "attribute photos --annotations metadata --method noise"
    codes, _, errors = nodes(words, f"{words} --limit 7")
    assert codes == [1, 1] and "have different images" in errors[0]
    assert not Path("workspace").exists()


def test_nodes_train_like_one_process_and_count_each_photo_once(xaiwsol, nodes, device):
    Path("network.py").write_text(NETWORK + GROUP_NORMS)
    Path("photos/dark/0.png").unlink()
    # Batches of 8 and 7 photos: the second node sits the latter out.
    words = (
        "finetune photos --val photos --model network.py:with_group_norms --input-size 64 "
        "--batch-size 8 --lr 0.003 --format json"
    )
    expected = xaiwsol.json(*words.split(), "--epochs", 2, "--device", device, "-o", "alone")
    for epochs in (1, 2):
        codes, outputs, errors = nodes(*(f"{words} --epochs {epochs} -o {o}" for o in "ab"))
        assert codes == [0, 0] and not outputs[1], errors
    assert "Going on from step 5" in errors[0] and not Path("b").exists()
    tolerance = 1e-3 if device == "cpu" else 0.1  # a GPU trains in half precision
    for found, row in zip(json.loads(outputs[0]), expected, strict=True):
        for own in (found, row):
            own["train_loss"] = own["train_loss"] or 0
        assert found["images"] == 39 and found == pytest.approx(row, rel=tolerance)
    ours, theirs = (load_state(Path(o, "epoch-2.safetensors")).tensors for o in ("a", "alone"))
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
    start = load_state(Path("a/epoch-0.safetensors")).tensors
    assert (ours["0.weight"] - start["0.weight"]).abs().max() > 0.02


@pytest.mark.parametrize("device", ["cpu"])
def test_the_figures_are_those_of_the_saved_batch_norms(xaiwsol, nodes):
    codes, outputs, errors = nodes(
        *[f"finetune photos {MODEL} --epochs 1 -o out --format json"] * 2
    )
    assert codes == [0, 0], errors
    words = f"finetune photos {MODEL} --weights out --epochs 0 -o again"
    (alone,), (_, trained) = xaiwsol.json(*words.split()), json.loads(outputs[0])
    assert trained["loss"] == pytest.approx(alone["loss"], rel=1e-5)
    assert trained["accuracy"] == alone["accuracy"]


@pytest.mark.parametrize("recipe", ["has", "cutmix", "adl"])
@pytest.mark.parametrize("device", ["cpu"])
def test_each_recipe_trains_on_two_nodes(nodes, recipe):
    Path("family.py").write_text("from tests.samples import tiny_resnet\n")
    words = f"finetune photos --model family.py:tiny_resnet --recipe {recipe} --epochs 1 -o out"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        codes, _, errors = nodes(words, words)
    assert codes == [0, 0], errors
    before, after = (load_state(Path(f"out/epoch-{n}.safetensors")).tensors for n in (0, 1))
    assert not torch.equal(before["layer3.0.conv1.weight"], after["layer3.0.conv1.weight"])
