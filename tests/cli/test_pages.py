"""The pages, in a real browser."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

from tests.samples import MODEL, write_study

HELPERS = """
const all = query => [...document.querySelectorAll(query)], one = query => all(query)[0];
const words = query => all(query).map(element => element.textContent);
const type = (field, text) => { field.value = text; field.dispatchEvent(new Event("input")); };
const rows = table => [...table.tBodies[0].rows].map(row => [...row.cells].map(c => c.textContent));
"""


@pytest.fixture
def browse(tmp_path):
    """Runs the body of a function in a page, and gives what it returns."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("there is no chromium on the path")

    def run(page, script, *flags):
        result = f"JSON.stringify((() => {{{script}}})())"
        show = f"document.body.textContent = encodeURIComponent({result})"
        probe = f"<script>{{{HELPERS} addEventListener('load', () => {show});}}</script>"
        (path := tmp_path / "probe.html").write_text(Path(page).read_text() + probe)
        quiet = "gpu quic background-networking component-update sync"
        command = [browser, "--headless", "--no-first-run", "--dump-dom", *flags]
        command += [
            *(f"--disable-{part}" for part in quiet.split()),
            f"--user-data-dir={tmp_path}/p",
        ]
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        dom = subprocess.check_output([*command, path.as_uri()], text=True, timeout=120)
        return json.loads(unquote(re.search("<body>(.*)</body>", dom, re.S)[1]))

    return run


@pytest.fixture
def study(xaiwsol):
    write_study(6)
    xaiwsol(
        *f"attribute photos --annotations metadata {MODEL} --name a --layer 2,3".split(),
        "--method",
        "gradcam,gbp,fusion",
    )


@pytest.mark.parametrize("tau", ["", "--tau 0.999", "--tau-from a/gbp/2", "--tau-step 0.4"])
def test_the_page_scores_any_deltas_as_the_command_does(xaiwsol, study, browse, tau):
    xaiwsol("report", "-o", "r.html", *tau.split())
    script = """
        const table = one(".explorer table"), mean = () => table.tHead.rows[0].cells[1].firstChild;
        mean().click();
        mean().click();
        type(one(".deltas"), "15, x");
        const blank = [all("svg").length, rows(table)[0].length];
        type(one(".deltas"), "15, 90");
        const {left, top} = one("svg").getBoundingClientRect();
        one("svg").dispatchEvent(new PointerEvent("pointermove", {clientX: left, clientY: top}));
        return [blank, all("svg").length, rows(table), words(".legend span"), words(".readout")[0],
                words(".problem")[0], [...document.images].every(image => image.naturalWidth)];
    """
    blank, charts, rows, legend, readout, remark, are_drawn = browse("r.html", script)
    assert (blank, charts, are_drawn) == ([0, 1], 2, True) and "--delta 15,90" in remark
    assert "(center)" in legend and re.search(r": [\d.]+ % at τ = [\d.]+, δ = 15", readout)
    shown = {name: mean for name, mean, *_ in rows}
    assert list(shown.values()) == sorted(shown.values(), key=float)
    for record in xaiwsol.json("score", "--metric", "v2.1", "--delta", "15,90", *tau.split()):
        assert shown[record["run"]] == f"{record['value']:.2f}"


def test_the_page_opens_with_the_result_and_fits_a_dark_phone(xaiwsol, study, browse):
    options = "--metric", "v2", "--delta", 30, "--tau", 0.4
    xaiwsol("report", *options, "-o", "r.html")
    script = """
        const grid = one("table");
        grid.tHead.rows[0].cells[3].click();
        grid.tHead.rows[0].cells[3].click();
        return [words("#result li"), rows(grid), words(".gallery th"), words(".gallery td > span"),
                document.documentElement.scrollWidth <= innerWidth,
                getComputedStyle(document.body).backgroundColor];
    """
    flags = "--window-size=400,800", "--force-dark-mode", "--blink-settings=preferredColorScheme=0"
    (result,), grid, columns, verdicts, fits, colour = browse("r.html", script, *flags)
    records = xaiwsol.json("report", *options)
    assert f"{max(r['value'] for r in records):.2f} %" in result and "photos" in result
    assert grid[0][0] == "none" and grid[0][3] != "–"  # fusion is there, and empty cells go last
    assert {f"{r['run']}{r['value']:.2f} % hit, τ = .40" for r in records} == set(columns[1:])
    for verdict in verdicts:
        assert verdict.startswith("hit") == (int(re.search(r"IoU (\d+)", verdict)[1]) >= 30)
    assert fits and colour == "rgb(20, 24, 31)"


def test_a_wrong_class_is_no_hit_on_a_page_of_top_1_loc(xaiwsol, study):
    page = xaiwsol("report", "--metric", "top1-loc", "--delta", 1, "--format", "html").stdout
    accuracy = xaiwsol.json("report", "--metric", "top1-loc")[0]["top1_accuracy"]
    assert f"wrong class ({100 - accuracy:.1f} %)" in page


def test_masks_get_their_curve_and_no_verdict_on_boxes(xaiwsol, browse):
    write_study(3)
    xaiwsol(
        *["import-heatmaps", "maps", "--annotations", "masks", "--images", "photos", "--name", "m"]
    )
    xaiwsol("report", "-o", "r.html")
    xaiwsol("plot", "curves", "--metric", "pxap", "-o", "c.svg")
    script = (
        'return [words("svg > text")[0], words(".gallery td > span"), blocks[0].runs[0].points]'
    )
    title, scores, points = browse("r.html", script)
    assert "Precision" in title and len(scores) == 6 and all(s.startswith("PxAP") for s in scores)
    recall, precision = np.array(points).T
    area = -np.diff(recall, append=0) @ precision / 100
    assert area == pytest.approx(xaiwsol.json("report")[0]["value"], abs=0.05)


def test_runs_that_the_page_leaves_out_are_named(xaiwsol, study, monkeypatch):
    monkeypatch.setattr("xaiwsol.report.page.MOST_CURVES", 4)
    monkeypatch.setattr("xaiwsol.runs.examples._PICTURED_RUNS", 4)
    page = xaiwsol("report", "--format", "html").stdout
    worst = sorted(xaiwsol.json("report"), key=lambda record: -record["value"])[-1]["run"]
    assert f"no curve: {worst}." in page and f"not at hand: {worst}." in page


def test_the_trees_page_finds_a_hidden_class(xaiwsol, browse):
    Path("tree.txt").write_text("a\n b\n  c\n   d\n    <Red_fox>\n    wolf\n   e\n  f\n g")
    xaiwsol("plot", "tree", "tree.txt", "-o", "t.html")
    script = """
        const fox = all("p").find(p => p.textContent === "<Red_fox>");
        const before = fox.checkVisibility();
        type(one("#search"), "red fox");
        return [before, fox.checkVisibility(), words(".found"), words("#count")];
    """
    assert browse("t.html", script) == [False, True, ["<Red_fox>"], ["1 found"]]
