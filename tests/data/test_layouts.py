import json

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from tests.data.files import read, write
from tests.samples import BOXES, SIZE, write_metadata
from xaiwsol.data import images, masks
from xaiwsol.data.annotations import formats, layouts
from xaiwsol.data.classes import Classes
from xaiwsol.errors import InputError

BOX = 30, 30, 70, 70
CORNERS = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"


def photo(path, size=(100, 100)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size).save(path)


def xml(shape, more=""):
    return f"<annotation><object><name>a</name>{shape}</object>{more}</annotation>"


def coco(*annotations, categories=({"id": 1, "name": "a"},)):
    image = {"id": 1, "file_name": "a.png", "width": 100, "height": 100}
    objects = [{"image_id": 1, "category_id": 1, **entry} for entry in annotations]
    return json.dumps({"images": [image], "annotations": objects, "categories": categories})


@pytest.fixture
def root(tmp_path):
    for name in "abc":
        photo(tmp_path / f"set/images/{name}.png")
    return tmp_path / "set"


POLYGON = "".join(
    f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in [(30, 30), (70, 30), (70, 70), (30, 70)]
)
SEGMENTS = [{"category_id": 1, "bbox": [30, 30, 40, 40]}, {"category_id": 2, "bbox": [0, 0, 99, 9]}]
THINGS = [{"id": 1, "name": "a", "isthing": 1}, {"id": 2, "name": "sky", "isthing": 0}]
TURN = "<attributes><attribute><name>rotation</name><value>45</value></attribute></attributes>"
ROTATED = "<robndbox><cx>50</cx><cy>50</cy><w>80</w><h>10</h><angle>0.7854</angle></robndbox>"
AROUND = 18.18, 18.18, 81.82, 81.82


@pytest.mark.parametrize(
    ("name", "text", "box", "has_mask"),
    [
        ("a.json", coco({"segments_info": SEGMENTS}, categories=THINGS), BOX, False),
        ("a.json", coco({"bbox": [10, 45, 80, 10], "attributes": {"rotation": 45}}), AROUND, False),
        ("t/a.xml", xml(CORNERS.format(10, 45, 90, 55) + TURN), AROUND, False),
        ("t/a.xml", xml(ROTATED), AROUND, False),
        (
            "t/a.xml",
            xml(f"<polygon>{POLYGON}</polygon>", "<object><deleted>1</deleted></object>"),
            BOX,
            True,
        ),
        ("t/a.txt", "0 0.3 0.3 0.7 0.3 0.7 0.7 0.3 0.7", BOX, True),
    ],
    ids=["panoptic", "CVAT's COCO", "CVAT's VOC", "roLabelImg", "LabelMe", "YOLO polygons"],
)
def test_the_tools_variants(root, name, text, box, has_mask):
    write(root / name, text)
    (sample,) = read(root / name.partition("/")[0], root / "images", frame=100)
    assert sample.boxes == (pytest.approx(box, abs=0.01),)
    assert bool(sample.mask) == has_mask
    if has_mask:
        pixels = masks.unpack(sample.mask, 100)[0]
        assert pixels.sum() == pixels[30:70, 30:70].sum() == 1600


def test_yolos_names_come_from_the_only_yaml_file_that_has_them(root):
    write(root / "labels/a.txt", "0 0.5 0.5 0.4 0.4 0.1 0.1 0.9 0.9")
    write(root / "environment.yml", "name: [")
    write(root / "shapes8.yaml", "kpt_shape: [2, 2]\nnames:\n  0: zebra\n")
    assert read(root / "labels")[0][2:4] == ((BOX,), ("zebra",))


def test_names_of_digits_are_not_the_models_numbers(root):
    write(root / "labels/a.txt", "1 0.5 0.5 0.4 0.4")
    write(root / "data.yaml", "names: ['0', '1']")
    write(root / "a.json", coco({"bbox": BOX}, categories=[{"id": 1, "name": "1"}]))
    for path in "labels", "a.json":
        (label,) = read(root / path)[0].labels
        assert Classes.numbered(1000).meanings(label) == []
        assert Classes([["1"], ["0"]]).meanings(label) == [0]


@pytest.mark.parametrize(
    ("folders", "label"),
    [
        (("test/01226z", "test/03120"), "#1"),
        (("val/09728", "val/03120"), "#1"),
        (("val2/0", "val2/1"), "1"),
        (("00000", "00001"), "1"),
    ],
)
def test_openimages_numbers_its_classes_itself(tmp_path, folders, label):
    ids = [f"{folder}/a.jpg" for folder in folders]
    assert read(write_metadata(tmp_path / "m", ids, BOXES[:2]))[1].labels == (label,)


def test_a_few_photos_with_all_of_caltechs_annotations(tmp_path):
    for name in "ant", "bass":
        (tmp_path / "Annotations" / name).mkdir(parents=True)
        for number in 1, 2:
            path = tmp_path / f"Annotations/{name}/annotation_000{number}.mat"
            savemat(path, {"box_coord": [[30, 70, 30, 70]]})
    savemat(tmp_path / "Annotations/progress.mat", {"done": 1})
    photo(file := tmp_path / "few/bass/image_0002.jpg")
    for given in file, *file.parents[:2]:
        (sample,) = read(tmp_path / "Annotations", given, skip_absent=True)
        assert (sample.image, sample.boxes) == ("bass/image_0002.jpg", (BOX,))
        assert images.pair([sample.image], given) == {sample.image: file}


def test_only_the_wanted_objects_are_truth(root):
    square = {"segmentation": [[30, 30, 70, 30, 70, 70, 30, 70]]}
    other = {"segmentation": [[0, 0, 9, 0, 9, 9]], "category_id": 2}
    path = write(root / "a.json", coco(square, other, categories=THINGS))
    (sample,) = read(path, frame=100, wanted="a".__eq__)
    assert (sample.boxes, masks.unpack(sample.mask, 100)[0].sum()) == ((BOX,), 1600)
    with pytest.raises(InputError, match=r"no object of that class .* a, sky"):
        read(path, wanted="pizza".__eq__)


def turned_photo(path, orientation, size):
    """With the first of `BOXES` lit in the stored pixels. Returns its box when upright."""
    picture, exif = Image.new("L", size), Image.Exif()
    picture.paste(255, BOXES[0])
    exif[0x0112] = orientation
    picture.save(path, exif=exif)
    return images.load(path).getbbox()


@pytest.mark.parametrize("size", [SIZE, (80, 80)])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_wsolevaluation_refers_to_the_stored_pixels(tmp_path, orientation, size):
    box = turned_photo(tmp_path / "a.png", orientation, size)
    write(tmp_path / "m/localization.txt", "a.png,{},{},{},{}".format(*BOXES[0]))
    assert read(tmp_path / "m", tmp_path)[0].boxes == (box,)
    write(tmp_path / "m/image_sizes.txt", "a.png,{},{}".format(*size))
    assert read(tmp_path / "m", tmp_path)[0].boxes == (box,)
    assert read(tmp_path / "m", tmp_path, upright=False)[0].boxes == (BOXES[0],)

    turned_photo(tmp_path / "mask.png", 1, size)
    write(tmp_path / "m/localization.txt", "a.png,mask.png")
    upright = np.asarray(images.load(tmp_path / "a.png").resize((240, 240), 0))[..., 0] > 0
    (sample,) = read(tmp_path / "m", tmp_path, frame=240)
    assert (masks.unpack(sample.mask, 240)[0] == upright).all()


def test_a_half_turn_goes_by_the_sets_quarter_turns(tmp_path):
    boxes = [(turned_photo(tmp_path / f"{n}.png", n, SIZE),) for n in (3, 6)]
    rows = [",".join(map(str, (n, *BOXES[0], *SIZE))) for n in (3, 6)]
    path = write(tmp_path / "a.csv", "\n".join(["image,x0,y0,x1,y1,width,height", *rows]))
    assert [sample.boxes for sample in read(path, tmp_path)] == boxes
    assert read(path, tmp_path, limit=1)[0].boxes == boxes[0]


def split_cub(root):
    write(root / "images.txt", "1 a.png\n2 b.png\n3 c.png")
    write(root / "bounding_boxes.txt", "1 1 1 9 9\n2 1 1 9 9\n3 1 1 9 9")
    write(root / "train_test_split.txt", "1 1\n2 0\n3 0")
    return root


def split_voc(root):
    for name in "abc":
        write(root / f"Annotations/{name}.xml", xml(CORNERS.format(*BOX)))
    lists = {"train": "a", "val": "b\nc", "trainval": "a\nb\nc", "cat_val": "b -1\nc  1"}
    for name, text in lists.items():
        write(root / f"ImageSets/Main/{name}.txt", text)
    return root


def split_yolo(root, pattern="labels/{}"):
    for name, split in zip("abc", ("train", "valid", "valid"), strict=True):
        write(root / pattern.format(split) / f"{name}.txt", "0 0.5 0.5 0.4 0.4")
    return root / "labels" if pattern.startswith("labels") else root


def split_darknet(root):
    write(root / "train.txt", "./images/a.png")
    write(root / "test.txt", "/data/images/b.png\n/data/images/c.png\n")
    return split_yolo(root, "labels")


def split_wsol(root):
    write_metadata(root / "metadata/train", ["a.png"], BOXES[:1])
    return write_metadata(root / "metadata/test", ["b.png", "c.png"], BOXES[:2]).parent


SPLIT_SETS = {
    "CUB": split_cub,
    "VOC's root": split_voc,
    "VOC's annotations": lambda root: split_voc(root) / "Annotations",
    "YOLO": split_yolo,
    "Roboflow": lambda root: split_yolo(root, "{}/labels"),
    "Darknet": split_darknet,
    "wsolevaluation": split_wsol,
}


@pytest.mark.parametrize("name", SPLIT_SETS)
def test_a_sets_own_split_is_honoured(root, name):
    path, notes = SPLIT_SETS[name](root), []

    def stems(**options):
        samples = read(path, root / "images", **options)
        return "".join(sorted(s.image.removesuffix(".png")[-1] for s in samples))

    assert stems(note=notes.append) == "bc" and "--split" in notes[0]
    assert (stems(split="train"), stems(split="all"), stems(limit=1)) == ("a", "abc", "b")
    assert stems(only=["a.png", "c.png"]) == "ac"
    with pytest.raises(InputError, match="no single entry for c"):
        stems(only=["a.png", "c.png"], split="train")


def test_a_class_named_train_is_no_split(root):
    for name in "train/a", "cat/b", "test_0001":
        photo(root / f"images/{name}.png")
        write(root / f"labels/{name}.txt", "0 0.5 0.5 0.4 0.4")
    assert len(read(root / "labels")) == 3


def test_options_that_cannot_apply_are_refused(root):
    path = write(root / "a.json", coco({"bbox": BOX}))
    with pytest.raises(InputError, match="Leave out --split"):
        read(path, split="test")
    with pytest.raises(InputError, match="Leave out --mask-values"):
        read(path, values="object=1")
    with pytest.raises(InputError, match="no val images; its splits are test, train"):
        read(split_cub(root), split="val")


def test_a_new_format_is_a_module_and_its_name_in_the_table(tmp_path, monkeypatch):
    write(
        tmp_path / "formats/whole.py",
        "from xaiwsol.data.annotations.listed import Instance, Listed\n"
        "def recognizes(path): return path.suffix == '.whole'\n"
        "def read(path, photos):\n"
        "    instance = Instance((path, 1), 'cat', (0, 0, 8, 6))\n"
        "    return [Listed(path.read_text(), (path, 1), (8, 6), [instance])]\n",
    )
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path / "formats")])
    monkeypatch.setattr(layouts, "FORMATS", (*layouts.FORMATS, "whole"))
    (sample,) = read(write(tmp_path / "truth.whole", "a.jpg"))
    assert (sample.image, sample.boxes, sample.labels) == ("a.jpg", ((0, 0, 8, 6),), ("cat",))
