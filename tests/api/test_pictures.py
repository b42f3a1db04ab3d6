from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import xaiwsol as api
from tests.samples import BOXES, IDS, tiny_resnet, write_maps


def texts(figure):
    return [text.get_text().replace("\n", " ") for text in figure.axes[0].texts]


def pictures(figure):
    return [np.asarray(image.get_array())[..., :3] for image in figure.axes[0].images]


def shown(figure):
    return [text.split()[0] for text in texts(figure) if ".png" in text]


@pytest.fixture
def ws(xaiwsol, photos):
    maps = np.zeros((6, 60, 80))
    for number, (x0, y0, x1, y1) in enumerate(BOXES):
        maps[number, y0:y1, x0 : x1 - 5 * number] = 1
    ws = api.Workspace()
    for name, values in (("plain", maps), ("signed", 4 * maps - 1)):
        write_maps(Path(name), values)
        ws.import_heatmaps(name, annotations="photos/metadata", images="photos", name=name)
    return ws


def test_photos_keep_their_shape_and_signed_maps_their_zero(ws):
    Image.new("RGB", (80, 60), (0, 200, 0)).save("photos/val/0.png")
    figure = ws.plot_maps(image="0", output="maps.pdf")
    photo, plain, signed, *keys = pictures(figure)
    assert photo.shape == plain.shape == (180, 240, 3) and len(keys) == 2
    assert tuple(photo[-1, -1]) == (0, 200, 0) and plain[-1, -1].argmax() == 1
    (red, _, blue), (pale_red, _, pale_blue) = (
        signed[60, 60].astype(int),
        signed[-1, -1].astype(int),
    )
    assert red - blue > 3 * (pale_blue - pale_red) > 0  # 3 is far from zero, and −1 near it
    assert {"negative", "0", "least", "val/0.png true: 0"} <= set(texts(figure))
    assert (photo == (0x76, 0xFF, 0x03)).all(2).any()


def test_the_ways_to_choose_photos(ws):
    assert shown(ws.plot_maps(best=True, count=2)) == IDS[:2]
    worst = ws.plot_maps("plain", worst=True, count=1, metric="v1")
    assert shown(worst) == IDS[5:] and any(
        text.startswith("too small, IoU") for text in texts(worst)
    )
    assert sorted(shown(ws.plot_maps(class_="1"))) == [IDS[1], IDS[4]]
    samples = [shown(ws.plot_maps(count=3, seed=seed)) for seed in (0, None, 1)]
    assert samples[0] == samples[1] != samples[2]

    model = tiny_resnet()
    model.fc.bias.data[1] = 100
    ws.attribute("photos", like="plain", model=model, method="gradient", name="a", target="label")
    wrong = ws.plot_maps("a", wrong=True)
    assert sorted(shown(wrong)) == [IDS[n] for n in (0, 2, 3, 5)]
    assert "val/0.png explained: 0 true: the same predicted: 1" in texts(wrong)
    for options, message in [
        ({"runs": "plain", "wrong": True}, "needs predictions"),
        ({"class_": "cat"}, "Unknown class"),
        ({"image": "0", "best": True}, "--image names"),
        ({"metric": "v2"}, "--best or --worst"),
        ({"count": 1001}, "limit"),
        ({"image": "9"}, "has the image"),
    ]:
        with pytest.raises(api.InputError, match=message):
            ws.plot_maps(**options)


def test_a_lost_photo_costs_only_its_own_picture(ws, capsys):
    Path("photos/val/1.png").unlink()
    Path("photos/val/2.png").write_text("broken")
    assert sum("(no photo)" in text for text in texts(ws.plot_maps())) == 2
    notes = capsys.readouterr().err
    assert "1.png" in notes and "2.png" in notes
    assert ws.report(format="html").text().count("<img") >= 9


def test_an_explainer_draws_each_photo_in_its_own_shape(photos):
    figure = api.attribute(tiny_resnet(), photos / IDS[0], "gradcam", 3).plot()
    assert pictures(figure)[0].shape == (180, 240, 3)
