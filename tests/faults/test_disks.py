"""Full and read-only disks, damaged files, closed pipes and no network."""

import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.faults.processes import (
    Command,
    assert_same_maps,
    closed_stdout,
    files_of_30_kb,
    obeying_permissions,
    parts,
    stored,
)
from tests.samples import MODEL
from xaiwsol import files

ATTRIBUTE = f"attribute photos --annotations metadata {MODEL} --name b --method gradcam --layer 0,3"
SCORE = "score --curves --format json"
RESULTS = Path("workspace/results.db")


@pytest.fixture
def scores(xaiwsol):
    xaiwsol(*ATTRIBUTE.split())
    return xaiwsol(*SCORE.split()).stdout


def hidden():
    return list(Path().rglob(".*.tmp*"))


def test_a_disk_that_fills_up_is_named_and_loses_nothing(xaiwsol):
    xaiwsol(*ATTRIBUTE.split(), "-w", "whole")
    xaiwsol(*ATTRIBUTE.split(), "--limit", 4)
    finished = parts()
    error = Command(ATTRIBUTE, files_of_30_kb, part_seconds=600).finish(1).stderr
    assert "Error: workspace/heatmaps/b+gradcam+0/part-" in error
    assert finished <= parts() and stored() and not hidden()
    xaiwsol(*ATTRIBUTE.split())
    assert_same_maps(stored(), stored("whole"))

    assert "results.db" in Command(SCORE, files_of_30_kb).finish(1).stderr
    assert xaiwsol(*SCORE.split()).stdout == xaiwsol(*SCORE.split(), "-w", "whole").stdout
    assert (
        "Error: out/" in Command("export-heatmaps b/gradcam/3 out", files_of_30_kb).finish(1).stderr
    )
    assert not list(Path("out").rglob("*.npy")) and not hidden()
    Command("remove b/gradcam/0", files_of_30_kb).wait(60)  # it must be able to make room
    assert {run for run, _ in stored()} == {"b+gradcam+3"}


@pytest.mark.parametrize("results", ["sound", "deleted", "damaged"])
def test_a_read_only_workspace_is_scored_and_left_alone(scores, results):
    if results == "deleted":
        RESULTS.unlink()
    if results == "damaged":
        RESULTS.write_bytes(RESULTS.read_bytes()[:5000])
    for path in (Path("workspace"), *Path("workspace").rglob("*")):
        path.chmod(0o555)
    before = sorted(Path("workspace").rglob("*"))
    assert Command(SCORE, obeying_permissions).finish().stdout == scores
    if results == "sound":
        assert "already done" in Command(ATTRIBUTE, obeying_permissions).finish().stderr
        for words in (
            ATTRIBUTE.replace("--name b", "--name other"),
            f"{ATTRIBUTE} --overwrite",
            "remove b",
        ):
            assert "is read-only" in Command(words, obeying_permissions).finish(1).stderr
    assert sorted(Path("workspace").rglob("*")) == before
    for path in (Path("workspace"), *before):
        path.chmod(0o755)


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", ["truncated", "empty", "one bit", "truth"])
def test_a_damaged_file_is_named_and_made_again(xaiwsol, scores, damage):
    expected = stored()
    RESULTS.unlink()
    pattern = "truth-*" if damage == "truth" else "part-*"
    path = next(Path("workspace/heatmaps/b+gradcam+0").glob(pattern))
    if damage == "one bit":
        with h5py.File(path) as part:
            place = part["maps/0"].id.get_chunk_info(0).byte_offset
        flip(path, place + 100)
    else:
        path.write_bytes(path.read_bytes()[: 0 if damage == "empty" else 1500])
    failed = Command(SCORE).finish(1)
    assert f"{path} is damaged" in failed.stderr
    assert {record["run"] for record in failed.json} == {"b/gradcam/3"}
    Command(ATTRIBUTE).finish()
    assert_same_maps(stored(), expected)
    assert Command(SCORE).finish().stdout == scores


def test_damaged_results_never_give_other_numbers(xaiwsol, scores):
    good, random = RESULTS.read_bytes(), np.random.default_rng(0)
    with closing(sqlite3.connect(RESULTS)) as db:
        query = "SELECT hits FROM curves WHERE run = 'b/gradcam/3' AND delta = 30"
        curve = good.index(db.execute(query).fetchone()[0].encode())
    noise = random.bytes(9000)
    places = random.integers(100, len(good) - len(noise), 4)
    for content in (
        b"",
        b"not a database" * 99,
        good[: len(good) // 2],
        good[: curve + 1] + bytes([good[curve + 1] ^ 1]) + good[curve + 2 :],
        good.replace(b'"missing": 0', b'"missing": 7'),
        good.replace(b"curves", b"swerve"),
        *(good[:place] + noise + good[place + len(noise) :] for place in places),
    ):
        RESULTS.write_bytes(content)
        assert xaiwsol(*SCORE.split()).stdout == scores
    for words in ("runs", "remove b/gradcam/0"):
        RESULTS.write_bytes(good[:5000])
        assert "b/gradcam/0" in Command(words).finish().stdout


def test_what_a_kill_left_is_swept_once_it_is_old(xaiwsol, scores, monkeypatch):
    run = Path("workspace/heatmaps/b+gradcam+0")
    files.temporary_name(run / "part.h5").write_bytes(b"half a part")
    files.temporary_name(run).mkdir()
    (run / ".notes.tmp").touch()
    xaiwsol(*ATTRIBUTE.split())
    assert len(hidden()) == 3
    monkeypatch.setattr(files, "ABANDONED_SECONDS", -1)
    xaiwsol(*ATTRIBUTE.split())
    assert hidden() == [run / ".notes.tmp"]


@pytest.mark.parametrize("words", [SCORE, "score", "report --format csv", "runs", ATTRIBUTE])
def test_a_closed_pipe_ends_quietly(scores, words):
    assert "rror" not in Command(words, closed_stdout).finish(1).stderr


def test_weights_with_no_network(tmp_path):
    from safetensors.torch import save_file
    from timm import create_model

    def layers():
        hurried = "import time; time.sleep = lambda _: None; import xaiwsol.__main__"  # its retries
        words = sys.executable, "-c", hurried, "layers", "--model", "test_resnet.r160_in1k"
        return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=90)

    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))  # ours, and it refuses every connection
        environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
        }
        failed = layers()
        assert failed.returncode == 1 and failed.stderr.count("\n") == 1, failed.stderr
        assert "xaiwsol layers --model test_resnet.r160_in1k" in failed.stderr

        cached = tmp_path / "cache/models--timm--test_resnet.r160_in1k"
        for folder in ("refs", f"snapshots/{'0' * 40}"):
            (cached / folder).mkdir(parents=True, exist_ok=True)
        (cached / "refs/main").write_text("0" * 40)
        weights = create_model("test_resnet").state_dict()
        save_file(weights, cached / "snapshots" / ("0" * 40) / "model.safetensors")
        hub.listen()
        hub.setblocking(False)
        assert layers().returncode == 0
        with pytest.raises(BlockingIOError):  # nobody asked: a firewall would keep them waiting
            hub.accept()
