"""xaiwsol deletes or replaces only what it made."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.samples import MODEL, write_study

IMPORT = "import-heatmaps maps --annotations metadata --images photos --name mine"
BOXES = "plot boxes --image dark/0"


@pytest.fixture(autouse=True)
def run(xaiwsol):
    write_study(3)
    return lambda words, code=0: xaiwsol(*words.split(), code=code)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_users_folders_in_heatmaps_are_no_runs(run):
    shutil.copytree("maps", "heatmaps/theirs")
    Path("heatmaps/sacred").mkdir()
    Path("heatmaps/sacred/run.json").write_text('{"status": "COMPLETED"}')
    theirs = snapshot()
    words = "import-heatmaps heatmaps/theirs --annotations metadata --name theirs -w . --overwrite"
    assert "xaiwsol did not make" in run(words, 1).stderr
    run(f"{IMPORT} -w .")
    shutil.copytree("heatmaps/mine", "heatmaps/mine copy")
    assert run("score -w . --format csv --metric v1").stdout.count("\n") == 2
    Path("heatmaps/mine/notes.txt").write_text("kept")
    assert "notes.txt" in run(f"{IMPORT} -w . --overwrite", 1).stderr
    assert run("remove * -w .").stdout == "mine\n"
    assert snapshot().items() >= theirs.items() and Path("heatmaps/mine copy/run.json").exists()
    assert [path.name for path in Path("heatmaps/mine").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "words",
    [
        "report -o metadata/localization.txt",
        "report -o boxes.csv",
        "report -o link.txt",
        "report -o workspace/results.db",
        "report -o workspace/heatmaps/table.md",
        "report -o workspace/heatmaps/mine/run.json -w other",
        f"{BOXES} -o photos/dark/0.png",
        "plot curves -o masks/dark/1.png",
        "export-heatmaps mine maps --overwrite",
        "export-heatmaps mine workspace/heatmaps/out",
        f"decisions photos/dark/0.png {MODEL} -o photos/dark/0.png",
        "induce-tree --model network.py:network -o network.py --overwrite",
        "induce-tree --model network.py:network -o tree.svg --draw tree.svg",
        f"finetune photos {MODEL} -o photos/model",
        f"finetune photos {MODEL} -o theirs --overwrite",
        "bovw-train photos -o photos/dark/0.png --overwrite",
        "bovw-visualize boxes.csv photos -o .",
        "demo -w theirs",
    ],
)
def test_no_output_lands_on_an_input_or_in_a_store(run, words):
    run(IMPORT)
    run("score")
    Path("boxes.csv").write_text("image,x0,y0,x1,y1\ndark/0.png,1,1,9,9\n")
    Path("link.txt").symlink_to("metadata/image_sizes.txt")
    Path("theirs").mkdir()
    for name in ("model.json", "demo.png"):
        Path("theirs", name).write_text("{}")
    before = snapshot()
    assert "Choose another" in run(words, 1).stderr
    assert snapshot() == before


def test_an_earlier_report_or_figure_is_replaced_also_among_the_photos(run):
    run(IMPORT)
    for _ in range(2):
        for name in ("r.csv", "r.json", "r.txt", "photos/r.csv"):
            run(f"report -o {name}")
        run(f"{BOXES} -o photos/figure.png")
    assert Path("r.csv").read_text().startswith("run,metric")


def test_a_trainings_files_are_a_store_and_its_given_tree_an_input(run):
    train = f"finetune photos {MODEL} --epochs 0"
    run(f"{train} -o first")
    assert "store" in run(f"induce-tree {MODEL[:26]} -o first/tree.json --overwrite", 1).stderr
    Path("second").mkdir()
    tree = Path("first/tree.json").read_text().replace("\n", " ")
    Path("second/tree.json").write_text(tree)
    run(f"{train} --tree second/tree.json -o second")
    assert Path("second/tree.json").read_text() == tree


def test_another_programs_database_is_left_alone(run):
    run(f"{IMPORT} -w .")
    with closing(sqlite3.connect("results.db")) as db:
        db.execute("CREATE TABLE runs (id)")
    before = snapshot()
    assert "another program's" in run("score -w .", 1).stderr and snapshot() == before


def test_damage_costs_only_the_counts_that_it_touches(run):
    for name in ("a", "b", "c"):
        run(IMPORT.replace("mine", name))
    expected = run("score b c --format csv").stdout
    run("score a")
    for name in ("a", "b"):
        shutil.rmtree(f"workspace/heatmaps/{name}")
    with closing(sqlite3.connect("workspace/results.db")) as db, db:
        db.execute("UPDATE runs SET images = 5 WHERE run = 'a'")
    mended = run("score --format csv")
    assert mended.stdout == expected and "counts of a are lost" in mended.stderr
    run("remove b c")
    with closing(sqlite3.connect("workspace/results.db")) as db:
        assert not db.execute("SELECT * FROM runs").fetchall()
