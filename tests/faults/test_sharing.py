"""Several writers and readers on one workspace at once."""

import json
import os
import signal
from pathlib import Path

from tests.faults.processes import Command, assert_same_maps, parts, stored
from tests.samples import MODEL
from xaiwsol.runs.scorer import with_scorer
from xaiwsol.runs.store.stores import Stores

ATTRIBUTE = f"attribute photos --annotations metadata {MODEL} --name b --batch-size 1"
GRID = f"{ATTRIBUTE} --layer 3"
IMPORT = "import-heatmaps maps --annotations metadata --name i"
WAITING = """import pathlib, time

def waiting(model, images, targets):
    pathlib.Path("started").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    return images
"""


def test_shards_imports_and_readers_at_once(xaiwsol):
    for words in (GRID, IMPORT):
        xaiwsol(*words.split(), "-w", "alone")
    writers = [Command(f"{GRID} --shard {i}/3") for i in range(3)] + [Command(IMPORT)]
    writers[0].until(parts)
    readers = [
        Command(f"{words} --format json")
        for words in ("score --partial", "score --partial", "report --partial", "runs")
    ]
    for reader in readers:
        if reader.wait(120):
            assert "has maps for 0" in reader.stderr and "Traceback" not in reader.stderr
    for writer in writers:
        writer.finish()
    assert_same_maps(stored(), stored("alone"))
    expected = xaiwsol.json("score", "-w", "alone")
    for reader in [Command("score --format json") for _ in range(3)]:
        assert reader.finish().json == expected


def test_a_reader_starts_again_when_another_scores_its_run_anew(xaiwsol):
    xaiwsol(*GRID.split(), "--limit", 10)
    seen = []

    def job(scorer):
        seen.append(result := scorer.result("b/gbp/3"))
        if len(seen) == 1:
            xaiwsol(*GRID.split())
            xaiwsol("score", "b/gbp/3")
        return result.images, len(scorer.results.outcomes(result)["top"])

    assert with_scorer(Stores(Path("workspace")), False, job) == (40, 40)
    assert [result.images for result in seen] == [10, 40]


def test_maps_never_land_in_another_commands_run_of_the_same_name(xaiwsol):
    Path("mine.py").write_text(WAITING)
    words = f"{ATTRIBUTE} --method mine.py:waiting"
    first = Command(f"{words} --target 1").until(Path("started").exists)
    second = Command(f"{words} --target 2")
    card = Path("workspace/heatmaps/b+waiting/run.json")
    second.until(lambda: '"target": 2' in read(card))
    Path("go").touch()
    assert "removed or replaced" in first.finish(1).stderr
    second.finish()
    assert len(stored()) == 40 and json.loads(card.read_text())["settings"]["target"] == 2


def test_two_trainings_never_mix_their_epochs():
    words = f"finetune photos {MODEL} -o out"
    first = Command(f"{words} --epochs 9999", part_seconds=600)
    first.until(lambda: "Epoch 1:" in first.stderr)  # its card is written
    os.kill(first.pid, signal.SIGSTOP)
    Command(f"{words} --epochs 1 --lr 0.01 --overwrite").finish()
    os.kill(first.pid, signal.SIGCONT)
    assert "Another training" in first.finish(1).stderr


def read(path):
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""
