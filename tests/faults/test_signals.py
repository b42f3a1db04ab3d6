"""kill -9 at 50 seeded moments, Ctrl-C and SIGTERM."""

import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.faults.processes import Command, assert_same_maps, is_running, parts, stored
from tests.samples import MODEL
from xaiwsol.bovw.model import Model
from xaiwsol.models.checkpoint import load_state

ATTRIBUTE = f"attribute photos --annotations metadata {MODEL} --name b --batch-size 2"
IMPORT = "import-heatmaps maps --annotations metadata --name b"
MOMENTS = 10
STUCK = """import pathlib, time

def stuck(model, images, targets, calls=[]):
    calls.append(None)
    if len(calls) > 3:
        pathlib.Path("stuck").touch()
        time.sleep(600)
    return images
"""


def kills(words, reset, **options):
    """Yields an unbroken run's output, and then None after each kill of a fresh run."""
    Command(words, **options).finish()  # the first may compile
    reset()
    start = time.monotonic()
    output = Command(words, **options).finish().stdout
    seconds = time.monotonic() - start
    yield output
    for share in (np.arange(MOMENTS) + np.random.default_rng(len(words)).random(MOMENTS)) / MOMENTS:
        while True:
            reset()
            command = Command(words, **options)
            if command.wait(seconds * (0.2 + 0.8 * share)) is None:
                break
            seconds *= 0.95  # it ended first
        command.kill()
        yield None


def emptying(folder):
    return lambda: shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.parametrize("words", [f"{ATTRIBUTE} --layer 0,3", IMPORT])
def test_killed_runs_keep_their_parts_and_end_the_same(words):
    moments = kills(words, emptying("workspace"), part_seconds=0.02 if words != IMPORT else 0)
    output, expected, kept = next(moments), stored(), []
    for _ in moments:
        finished = parts()
        kept.append(len(stored()))
        assert Command(words).finish().stdout == output
        assert finished <= parts()
        assert_same_maps(stored(), expected)
    assert any(0 < count < len(expected) for count in kept)


def test_killed_scoring_ends_the_same(xaiwsol):
    xaiwsol(*ATTRIBUTE.split(), "--layer", "3")
    words = "score --curves --format json"
    moments = kills(words, lambda: [path.unlink() for path in Path("workspace").glob("results.*")])
    output = next(moments)
    for _ in moments:
        again = xaiwsol(*words.split())
        assert again.stdout == output and "damaged" not in again.stderr


def test_killed_training_ends_the_same():
    def weights():
        states = map(load_state, sorted(Path("out").glob("epoch-*")))
        return [{name: tensor.tolist() for name, tensor in s.tensors.items()} for s in states]

    words = f"finetune photos {MODEL} --epochs 3 --batch-size 8 -o out --format json"
    moments = kills(words, emptying("out"))
    output, expected, resumed = next(moments), weights(), 0
    for _ in moments:
        finished = weights()
        assert finished == expected[: len(finished)]
        again = Command(words).finish()
        resumed += "Going on" in again.stderr
        assert again.stdout == output and weights() == expected
    assert resumed


def test_killed_bovw_training_ends_the_same(xaiwsol):
    words = "bovw-train photos --classifier linear-svm -o out/m.bovw --format json"
    moments, path = kills(words, emptying("out")), Path("out/m.bovw")
    output, expected = next(moments), Model.load(path).vocabulary.centers
    assert xaiwsol(*words.split()).stdout == output  # as after a kill at the very end
    assert "--overwrite" in xaiwsol(*words.split(), "--seed", 1, code=1).stderr
    for _ in moments:
        assert not path.exists() or Model.load(path).detectors
        assert xaiwsol(*words.split()).stdout == output
        np.testing.assert_array_equal(Model.load(path).vocabulary.centers, expected)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stores_the_finished_maps_and_does_not_wait_for_the_batch(number):
    Path("mine.py").write_text(STUCK)
    command = Command(f"{ATTRIBUTE} --method mine.py:stuck", part_seconds=600)
    command.until(Path("stuck").exists).wait(0.5)
    os.kill(command.pid, number)
    command.finish(1, seconds=10)
    assert len(stored()) == 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_training(number):
    command = Command(f"finetune photos {MODEL} --epochs 9999 -o out")
    command.until(Path("out/epoch-1.safetensors").exists)
    os.kill(command.pid, number)
    command.finish(1, seconds=10)
    assert load_state(Path("out/resume.safetensors")).facts["step"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_bovw_training(number):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one core needs no workers")
    for copy in range(6):
        shutil.copytree("photos/dark", f"photos/dark-{copy}")
        for path in Path(f"photos/dark-{copy}").iterdir():
            path.write_bytes(path.read_bytes() + bytes([copy]))
    command = Command("bovw-train photos -o m.bovw")
    children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
    command.until(lambda: len(children.read_text().split()) > 1).wait(2)
    os.kill(command.pid, number)
    deadline = time.monotonic() + 15
    while is_running(command.pid):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert not Path("m.bovw").exists()


def test_a_killed_score_keeps_what_it_has_judged(xaiwsol):
    def judged():
        with closing(sqlite3.connect("workspace/results.db", timeout=60)) as db:
            return db.execute("SELECT count(*) FROM judgements").fetchone()[0]

    for workspace in ("workspace", "whole"):
        xaiwsol(*f"attribute photos {MODEL} --method gradcam --layer 3 -w {workspace}".split())
    words = "score --metric deletion,road --batch-size 1"
    xaiwsol(*words.split(), "--limit", 1)
    Command(words).until(lambda: judged() > 20).kill()
    assert 20 < judged() < 120
    assert xaiwsol.json(*words.split()) == xaiwsol.json(*words.split(), "-w", "whole")
