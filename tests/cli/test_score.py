import csv
import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.reference import boxes as reference
from tests.samples import BOXES, IDS, SIZE, write_maps, write_metadata

RAW = [np.random.default_rng(n).normal(size=(4 + n, 5)) for n in range(6)]
FRAMED = [reference.in_frame(raw) for raw in RAW]
TRUTH = [[[int(c * 224 / side) for c, side in zip(box, SIZE * 2, strict=True)]] for box in BOXES]


@pytest.fixture
def load(xaiwsol, tmp_path):
    metadata = write_metadata(tmp_path / "metadata")

    def run(maps, name="mine", *words, code=0):
        folder = write_maps(tmp_path / "maps", maps)
        return xaiwsol(
            "import-heatmaps", folder, "--annotations", metadata, "--name", name, *words, code=code
        )

    return run


def sql(query):
    with closing(sqlite3.connect("workspace/results.db")) as db:
        return db.execute(query).fetchall()


def test_json_and_sql_equal_the_slow_loop(xaiwsol, load):
    load(RAW)
    expected = reference.hit_curves(FRAMED, TRUTH, range(1, 101))
    (record,) = xaiwsol.json("score", "--metric", "v2.1", "--delta", "10,15,30", "--curves")
    assert (record["run"], record["metric"], record["images"]) == ("mine", "v2.1", 6)
    assert [p["curve"] for p in record["deltas"]] == [
        expected["largest", d].tolist() for d in (10, 15, 30)
    ]
    rows = sql("SELECT run, contours, delta, tau, hits, images FROM hit_counts")
    assert len(rows) == 20_000
    assert set(rows) == {
        ("mine", rule, delta, k / 100, hits, 6)
        for (rule, delta), curve in expected.items()
        for k, hits in enumerate(curve.tolist())
    }


def test_results_db_alone_rescores(xaiwsol, load):
    load(RAW)
    variants = [("score",), ("score", "--tau-step", 0.003), ("report", "--tau", 0.123)]
    expected = [xaiwsol.json(*words) for words in variants]
    Path("laptop").mkdir()
    shutil.copy("workspace/results.db", "laptop")
    assert [xaiwsol.json("-w", "laptop", *words) for words in variants] == expected
    assert "mine" in xaiwsol("report", "-w", "laptop").stdout


def test_a_damaged_results_db_is_rebuilt(xaiwsol, load):
    load(RAW)
    expected = xaiwsol.json("score")
    Path("workspace/results.db").write_bytes(b"not a database" * 500)
    assert xaiwsol.json("score") == expected


def test_counts_follow_new_maps_and_new_truth(xaiwsol, load, tmp_path):
    load(RAW)
    before = xaiwsol.json("score", "--metric", "v2", "--curves")
    assert "another file" in load(RAW[::-1], code=1).stderr
    load(RAW[::-1], "mine", "--overwrite")
    assert xaiwsol.json("score", "--metric", "v2", "--curves") != before
    whole = write_metadata(tmp_path / "whole", boxes=[(0, 0, *SIZE)] * 6)
    assert "--overwrite" in xaiwsol("score", "--annotations", whole, code=1).stderr
    assert xaiwsol.json("score", "--annotations", whole, "--overwrite")[0]["value"] == 100


@pytest.mark.parametrize(("maps", "expected"), [(RAW, FRAMED), ([m / 2 for m in FRAMED],) * 2])
def test_maps_are_exported_as_scored(xaiwsol, load, maps, expected):
    load(maps)
    xaiwsol("export-heatmaps", "mine", "out")
    for image, heatmap in zip(IDS, expected, strict=True):
        np.testing.assert_array_equal(np.load(f"out/{image}.npy"), heatmap, strict=True)
    assert "--overwrite" in xaiwsol("export-heatmaps", "mine", "out", code=1).stderr


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (np.full((5, 5), np.nan), "5.png.npy holds NaN"),
        (np.zeros((3, 5, 5)), "not a heatmap"),
        (np.array([{}]), "not a readable .npy array"),
        (FRAMED[0], "--normalize minmax"),
    ],
)
def test_one_bad_map_stops_an_import_whole(load, last, message):
    assert message in load([*RAW[:5], last], code=1).stderr
    assert not Path("workspace").exists()


def test_a_flipped_bit_is_noticed(xaiwsol, load):
    load(FRAMED)
    (part,) = Path("workspace").rglob("part-*.h5")
    content = bytearray(part.read_bytes())
    content[len(content) // 2] ^= 1
    part.write_bytes(content)
    assert f"{part.name} is damaged" in xaiwsol("score", code=1).stderr


def test_newer_formats_are_refused(xaiwsol, load):
    load(RAW)
    xaiwsol("score")
    path = Path("workspace/heatmaps/mine/run.json")
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 99'))
    assert "run.json has format version 99" in xaiwsol("score", code=1).stderr
    sql("PRAGMA user_version = 99")
    assert "results.db has format version 99" in xaiwsol("score", code=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        ["--delta", "0"],
        ["--delta", "101"],
        ["--delta", "0.5"],
        ["--tau", "2"],
        ["--tau-step", "0"],
        ["--metric", "v3"],
        ["min"],
    ],
)
def test_wrong_usage_exits_with_2(xaiwsol, load, words):
    load(RAW)
    assert words[-1] in xaiwsol("score", *words, code=2).stderr


def test_runs_are_chosen_by_name_prefix_or_glob(xaiwsol, load):
    for name in ("a", "a/2", "a/10", "ab/2"):
        load(RAW, name)
    for pattern, names in {
        "a": ["a", "a/2", "a/10"],
        "*/2": ["a/2", "ab/2"],
        "ab/": ["ab/2"],
    }.items():
        assert [record["run"] for record in xaiwsol.json("report", pattern)] == names
    xaiwsol("remove", "a", "ab")
    assert sorted(sql("SELECT DISTINCT run FROM hit_counts")) == [("a/10",), ("a/2",)]
    assert [record["run"] for record in xaiwsol.json("runs")] == ["a/2", "a/10"]


def test_names_stay_text(xaiwsol, load):
    name = "=[red]é'; DROP TABLE runs"
    load(RAW, name)
    assert name in xaiwsol("score", name).stdout
    (row,) = csv.DictReader(io.StringIO(xaiwsol("report", "--format", "csv").stdout))
    assert row["run"] == f"'{name}"


def test_differences_need_the_same_images_and_truth(xaiwsol, load, tmp_path):
    load(RAW, "a")
    load(RAW[::-1], "b")
    fewer = write_metadata(tmp_path / "fewer", IDS[:3], BOXES[:3])
    xaiwsol("import-heatmaps", "maps", "--annotations", fewer, "--name", "c")
    a, b, c = xaiwsol.json("report", "--baseline", "a")
    assert [r["difference"] for r in (a, b, c)] == [0, b["value"] - a["value"], None]


@pytest.mark.parametrize(
    ("words", "heavy"),
    [
        (["--help"], "numpy torch numba"),
        (["report", "mine"], "torch numba h5py cv2"),
        (["score", "new"], "torch"),
    ],
)
def test_what_a_command_imports(xaiwsol, load, words, heavy):
    load(RAW)
    xaiwsol("score")
    load(RAW, "new")
    command = [sys.executable, "-X", "importtime", "-m", "xaiwsol", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported and not imported & set(heavy.split())
