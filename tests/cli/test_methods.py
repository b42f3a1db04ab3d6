import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("tiny_model")
MINE = '''
def brightness(model, images, targets):
    """The photo itself."""
    print("chatter")
    assert model(images).shape == (len(targets), 7)
    return images
'''


@pytest.fixture
def attribute(xaiwsol, photos):
    base = "attribute", photos, "--annotations", photos / "metadata", "--name", "b", "--method"
    return lambda *words, code=0: xaiwsol(*base, *words, code=code)


def test_own_code_is_stored_resumed_and_scored(xaiwsol, attribute):
    Path("mine.py").write_text(MINE.replace("return images", "return images[0, 0]"))
    assert "Return images × height × width" in attribute("mine.py:brightness", code=1).stderr
    Path("mine.py").write_text(MINE)
    assert attribute("mine.py:brightness", "--limit", 2).stdout == "b/brightness\n"
    assert "2 of 6" in attribute("mine.py:brightness").stderr
    assert [(r["images"], r["value"]) for r in xaiwsol.json("report")] == [(6, 100)]
    Path("mine.py").write_text(MINE.replace("return images", "return -images"))
    assert "(code)" in attribute("mine.py:brightness", code=1).stderr


def test_an_entry_point_is_a_method(xaiwsol, attribute, monkeypatch):
    Path("site/plug-1.dist-info").mkdir(parents=True)
    Path("site/plug.py").write_text(MINE)
    Path("site/plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
    Path("site/plug-1.dist-info/entry_points.txt").write_text(
        "[xaiwsol.methods]\nglow = plug:brightness\n"
    )
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path("site").resolve())])
    assert {r["method"]: r["recipe"] for r in xaiwsol.json("methods")}[
        "glow"
    ] == "The photo itself."
    assert attribute("glow").stdout == "b/glow\n"


def test_the_checks_expose_a_map_that_ignores_the_model(xaiwsol, attribute):
    Path("mine.py").write_text(MINE)
    attribute("mine.py:brightness,deeplift", "--layer", 1)
    xaiwsol("score")
    checked = attribute("mine.py:brightness,deeplift", "--layer", 1, "--check", 4)
    assert "Randomisation" in checked.stderr and checked.stdout == "b/brightness\nb/deeplift/1\n"
    Path("mine.py").unlink()  # all is stored
    blind, real = xaiwsol.json("report", "--metric", "randomization", "--limit", 4)
    assert blind["value"] == blind["center"] == pytest.approx(1)
    assert real["value"] < 0.5 and real["images"] == 4 and real["beats_trivial"]
