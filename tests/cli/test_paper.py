"""Breakdowns, τ for several models, and the table for a paper."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.samples import MODEL, NETWORK, write_study


@pytest.fixture
def attribute(xaiwsol):
    write_study(4)
    Path("other.py").write_text(NETWORK.replace("(0)", "(1)"))

    def run(name, truth="metadata", model="network", method="gradcam,gbp", photos="photos"):
        words = f"attribute {photos} --annotations {truth} --method {method} --name {name}"
        xaiwsol(*words.split(), "--layer", 3, *MODEL.replace("network.py", f"{model}.py").split())

    return run


def write_groups(group_of):
    rows = (f"{label}/{n},{group_of(label, n)}" for label in ("dark", "light") for n in range(9))
    Path("groups.csv").write_text("\n".join(["image,group", *rows]))


@pytest.mark.parametrize("metric", ["v2", "pointing", "dice", "pixel-acc", "deletion"])
@pytest.mark.parametrize("by", ["class", "size", "group"])
def test_the_parts_average_to_the_whole(xaiwsol, attribute, metric, by):
    attribute("a", "masks" if metric in ("dice", "pixel-acc") else "metadata")
    write_groups(lambda _, n: n % 3)
    words = "--metric", metric, "--by", by, "--groups", "groups.csv", "--baseline", "a/gbp/3"
    if by == "class" and metric in ("dice", "pixel-acc"):
        assert "needs labels" in xaiwsol("report", *words, code=1).stderr
        return
    whole, *parts = (r for r in xaiwsol.json("report", *words) if r["run"] == "a/gradcam/3")
    assert whole["by"] == "all" and {part["by"] for part in parts} == {by}
    for key in ("value", "center", "difference"):
        mean = np.average([p[key] for p in parts], weights=[p["images"] for p in parts])
        assert mean == pytest.approx(whole[key])
    assert f"by {by}" in xaiwsol("report", *words).stdout


def test_a_group_scores_as_its_images_alone(xaiwsol, attribute):
    attribute("a", method="gbp")
    attribute("dark", "dark", method="gbp")
    write_groups(lambda label, _: label)
    words = "score", "--metric", "v1,energy", "--tau", 0.3
    parts = xaiwsol.json(*words, "a", "--by", "group", "--groups", "groups.csv")
    alone = [record["value"] for record in xaiwsol.json(*words, "dark")]
    assert [r["value"] for r in parts if r["name"] == "dark"] == pytest.approx(alone)


def test_intervals_resample_whole_groups(xaiwsol, attribute):
    def interval(*words):
        return xaiwsol.json("report", "a", "--metric", "energy", *words)[0]["interval"]

    attribute("a", method="gbp")
    write_groups(lambda label, n: f"{label}{n}")
    assert interval("--groups", "groups.csv") == interval()
    write_groups(lambda label, _: label)
    assert np.ptp(interval("--groups", "groups.csv")) > np.ptp(interval())
    write_groups(lambda *_: "one")
    assert interval("--groups", "groups.csv") is None
    Path("groups.csv").write_text("image,group\ndark/0,a\n")
    assert "no group for" in xaiwsol("report", "--groups", "groups.csv", code=1).stderr


def test_tau_comes_from_the_same_model(xaiwsol, attribute):
    attribute("test/a")
    attribute("test/b", model="other")
    attribute("val/x", "dark", model="other", method="gbp")
    for pattern in ("val", "val/x"):
        assert "0 runs" in xaiwsol("score", "test/*/gbp", "--tau-from", pattern, code=1).stderr
    assert {r["tau_from"] for r in xaiwsol.json("score", "--tau-from", "val/x/gbp/3")} == {
        "val/x/gbp/3"
    }
    attribute("val/y", "dark", method="gbp")
    records = xaiwsol.json("score", "test/*/gbp", "--tau-from", "val", "--metric", "v2")
    assert [record["tau_from"] for record in records] == ["val/y/gbp/3", "val/x/gbp/3"]
    attribute("val/z", "dark", method="gbp")
    assert "2 runs" in xaiwsol("score", "test/*/gbp", "--tau-from", "val", code=1).stderr


def test_dice_takes_a_held_out_tau(xaiwsol, attribute):
    attribute("a", "masks")
    best, _ = xaiwsol.json("score", "--metric", "dice")
    same, other = xaiwsol.json("score", "a", "--metric", "dice", "--tau-from", "a/gbp/3")
    assert same["value"] == best["value"] and other["tau"] == best["tau"]
    assert xaiwsol.json("score", "--metric", "dice", "--tau", 0.355)[0]["center"] == best["center"]


def test_the_table_for_a_paper(xaiwsol, attribute):
    attribute("a")
    attribute("b", model="other")
    shutil.copy("photos/dark/1.png", shutil.copytree("photos", Path("set_2")) / "dark/0.png")
    attribute("c", "masks", photos="set_2")
    words = "report", "--by-dataset", "--metric", "v2,pxap,deletion", "--limit", 3
    renames = "--rename", "gbp/3=Ours & co", "--rename", "deletion=Del."
    table = xaiwsol(*words, *renames, "--format", "markdown").stdout
    header, _, *rows = (
        [c.strip() for c in r.split("|")[1:-1]] for r in table.split("\n") if "|" in r
    )
    assert header[:4] == ["model", "method", "photos V2 ↑", "photos Del. ↓"] and len(header) == 7
    runs = [row for row in rows if row[1] in ("gradcam/3", "Ours \\& co")]
    for column, best in ((2, max), (3, min)):
        numbers = [float(row[column].strip("*†‡")) for row in runs]
        assert [row[column][0] == "*" for row in runs] == [n == best(numbers) for n in numbers]
    assert len(runs) == 4 and rows[-1][2:4] == ["8", "3"] and "[" not in table
    assert "name to replace" in xaiwsol(*words, "--rename", "gpb/3=x", code=2).stderr
    assert "no fixations" in xaiwsol("report", "--by-dataset", "--metric", "v2,nss", code=1).stderr

    xaiwsol(*words, *renames, "--intervals", "--baseline", "a/gbp/3", "-o", "table.tex")
    for packages in ("booktabs", "booktabs,graphicx") if shutil.which("pdflatex") else ():
        start = f"\\documentclass{{article}}\\usepackage{{{packages}}}\\begin{{document}}"
        Path("paper.tex").write_text(start + "\\input{table}\\end{document}")
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"]
        subprocess.run(command, check=True, capture_output=True)
