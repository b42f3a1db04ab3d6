from pathlib import Path

import numpy as np
import pytest

from tests.samples import MODEL, write_study
from xaiwsol import Workspace

MINE = """
def tone(model, images, targets, sign=1, *, power: float = 1.0, flip=False, mode="a", size=(1, 2)):
    assert type(flip) is bool and type(mode) is str
    return (sign * images.mean(1)).exp() ** power


def needy(model, images, targets, level):
    return images * level
"""


@pytest.fixture
def attribute(xaiwsol):
    write_study(4)
    Path("mine.py").write_text(MINE)

    def run(words, code=0, name="b", truth="metadata"):
        base = f"attribute photos --annotations {truth} {MODEL} --name {name} --method {words}"
        return xaiwsol(*base.split(), code=code)

    return run


def test_each_value_makes_a_run(xaiwsol, attribute):
    made = attribute("finer-cam,gradcam-relu --layer 3 --param gamma=0,0.50 --param gamma=.5,1.0")
    finer = [f"b/finer-cam@gamma={gamma}/3" for gamma in (0, 0.5, 1)]
    assert made.stdout.split() == [*finer, "b/gradcam-relu/3"]
    maps = [np.stack(list(Workspace()[run].values())) for run in made.stdout.split()]
    assert np.array_equal(maps[0], maps[3]) and not np.allclose(maps[0], maps[2], atol=0)
    attribute("finer-cam --layer 2 --param references=1 --param gamma=1")
    assert "finer-cam@gamma=1@references=1" in xaiwsol("report").stdout
    assert len(xaiwsol.json("score", "b/finer-cam@*", "--metric", "randomization")) == 4


def test_a_plug_ins_parameters_are_its_keywords(attribute):
    made = attribute("mine.py:tone --param power=2 --param sign=-0.5 --param flip=True,false")
    assert made.stdout.split() == [f"b/tone@sign=-0.5@power=2@flip={x}" for x in ("true", "false")]
    attribute("mine.py:tone")
    tuned, plain = (Workspace()[run]["dark/0.png"] for run in (made.stdout.split()[0], "b/tone"))
    np.testing.assert_allclose(tuned, 1 / plain, rtol=1e-5)
    assert attribute("mine.py:needy --param level=3").stdout == "b/needy@level=3\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("smoothgrad --param sample=3", "Unknown parameter 'sample'. Choose from samples, noise"),
        ("smoothgrad --param samples=0", "a whole number from 1 to 10000, not 0"),
        ("smoothgrad --param samples=2.5", "a whole number"),
        ("smoothgrad --param noise=nan", "a number from 0 to 10"),
        ("smoothgrad --param samples", "NAME=V1,V2"),
        ("smoothgrad --param samples=2,noise=1", "may be repeated"),
        ("gradcam --param gamma=1", "no parameters for gradcam"),
        ("center --param gamma=1", "Leave out --param"),
        ("mine.py:tone --param flip=2", "true or false"),
        ("mine.py:tone --param sign=up", "takes a number"),
        ("mine.py:tone --param mode=../a", "without / and @"),
        ("mine.py:needy", "--param level=VALUE"),
        (f"mine.py:needy --param level={','.join(map(str, range(1001)))}", "the limit is 1,000"),
    ],
    ids=lambda text: text[:36],
)
def test_a_bad_parameter_is_refused_before_any_work(attribute, words, message):
    assert message in " ".join(attribute(words, code=2).stderr.split())
    assert not list(Workspace())


def test_methods_lists_the_parameters(xaiwsol):
    listed = {record["method"]: record["parameters"] for record in xaiwsol.json("methods")}
    assert listed["smoothgrad"] == {"samples": 25, "noise": 0.15} and listed["gradcam"] == {}
    assert "blocks=2" in xaiwsol("methods").stdout


def test_a_report_keeps_the_setting_that_is_best_on_validation(xaiwsol, attribute):
    from tests.samples import write_metadata

    rows = [line.split(",") for line in Path("metadata/localization.txt").read_text().split()[4:]]
    write_metadata(Path("light"), [row[0] for row in rows], [row[1:] for row in rows])
    attribute("mine.py:tone --param sign=1,-1", name="val", truth="dark")
    attribute("mine.py:tone --param sign=1", name="test", truth="light")
    report = "report", "--metric", "v2", "--param-from", "val"
    assert "val/tone@sign=-1 is the best" in xaiwsol(*report, code=1).stderr

    attribute("mine.py:tone,center --param sign=-1", name="test", truth="light")
    values = {r["run"]: r["value"] for r in xaiwsol.json("report", "test", "--metric", "v2")}
    assert values["test/tone@sign=1"] > values["test/tone@sign=-1"]  # the test would choose 1
    records = xaiwsol.json(*report, "--tau-from", "val", "test/tone@*")
    assert [(r["run"], r["param_from"], r["tau_from"]) for r in records] == [
        ("test/tone@sign=-1", "val/tone@sign=-1", "val/tone@sign=-1")
    ]
    assert "the best of 2 by V2 on val." in " ".join(xaiwsol(*report).stdout.split())
    assert "not held out" in " ".join(xaiwsol(*report, "val").stdout.split())
    assert "--param" in xaiwsol(*report, "test/center", code=2).stderr
    attribute("mine.py:tone --param sign=2", name="other", truth="dark")
    assert "needs one set" in xaiwsol(*report, "--param-from", "other", code=1).stderr
