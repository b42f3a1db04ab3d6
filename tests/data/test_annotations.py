import json
from itertools import groupby

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from skimage.measure import points_in_poly

from tests.data.files import read, write
from tests.samples import BOXES, IDS, SIZE
from xaiwsol.data import images, masks
from xaiwsol.data.annotations import shapes
from xaiwsol.errors import InputError

WIDTH, HEIGHT = SIZE
ROWS = list(zip(IDS, BOXES, strict=True))


def filled(box):
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 1
    return pixels


def runs(box):
    return [len(list(run)) for _, run in groupby(filled(box).T.ravel())]


def compressed(counts):
    text = ""
    for index, count in enumerate(counts):
        value, more = count - (counts[index - 2] if index > 2 else 0), True
        while more:
            value, bits = divmod(value, 32)
            more = value != (-1 if bits & 16 else 0)
            text += chr(48 + bits + 32 * more)
    return text


def coco(shape):
    def make(folder):
        document = {
            "images": [
                {"id": n, "file_name": image, "width": WIDTH, "height": HEIGHT}
                for n, image in enumerate(IDS)
            ],
            "annotations": [
                {"image_id": n, "category_id": 7, **shape(*box)} for n, box in enumerate(BOXES)
            ],
        }
        return write(folder / "a.JSON", json.dumps(document))

    return make


def voc(folder):
    for image, box in ROWS:
        corners = "".join(
            f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        )
        part = "<part><bndbox><xmin>1</xmin></bndbox></part>"
        write(
            folder / f"{image[4:-4]}.XML",
            f"<annotation><filename>stale.jpg</filename><object>{part}<name>a</name><bndbox>{corners}</bndbox></object></annotation>",
        )
    return folder


def yolo(folder):
    for image, (x0, y0, x1, y1) in ROWS:
        numbers = (
            (x0 + x1) / 2 / WIDTH,
            (y0 + y1) / 2 / HEIGHT,
            (x1 - x0) / WIDTH,
            (y1 - y0) / HEIGHT,
        )
        write(folder / f"{image[4:-4]}.txt", "0 " + " ".join(f"{n:.4f}" for n in numbers) + "\r\n")
    return folder


def cub(folder):
    write(folder / "images.txt", "".join(f"{n + 1} {image}\n" for n, image in enumerate(IDS)))
    write(folder / "image_class_labels.txt", "".join(f"{n + 1} 1\n" for n in range(6)))
    write(
        folder / "bounding_boxes.txt",
        "".join(f"{n + 1} {a}.0 {b} {c - a} {d - b}\n" for n, (a, b, c, d) in enumerate(BOXES)),
    )
    return folder


def table(header, row, end="\n"):
    return lambda folder: write(
        folder / "a.csv", end.join([header, *(row(image, *box) for image, box in ROWS)])
    )


def mask_folder(folder):
    folder.mkdir()
    for image, box in ROWS:
        Image.fromarray(filled(box).astype(np.uint16)).save(folder / image[4:])
    return folder


BOX_FORMATS = {
    "voc": voc,
    "yolo": yolo,
    "cub": cub,
    "coco": coco(lambda a, b, c, d: {"bbox": [a, b, c - a, d - b], "segmentation": []}),
    "kaggle": table(
        "ImageId,PredictionString", lambda i, a, b, c, d: f"{i[4:-4]},n01 {a} {b} {c} {d} "
    ),
    "csv": table("image,x0,y0,x1,y1,label", lambda *cells: ",".join(map(str, cells)) + ",a"),
    "csv from 1": table("x1,y1,x2,y2,file name", lambda i, a, b, c, d: f"{a},{b},{c},{d},{i[4:]}"),
    "csv of extents": table(
        "name\tx\ty\twidth\theight", lambda i, a, b, c, d: f"{i}\t{a}\t{b}\t{c - a}\t{d - b}"
    ),
    "csv from a spreadsheet": table(
        "\ufeffMy boxes;;;;\r\n\r\n Image ;X_MIN;Y_MIN;X_MAX;Y_MAX",
        lambda i, a, b, c, d: f"C:\\data\\val\\{i[4:].upper()};{a},0; {b};{c},00;{d}\r\n;;;;",
        "\r\n",
    ),
}
MASK_FORMATS = {
    "masks": mask_folder,
    "polygons": coco(lambda a, b, c, d: {"segmentation": [[a, b, c, b, c, d, a, d]]}),
    "runs": coco(lambda *box: {"segmentation": {"size": [HEIGHT, WIDTH], "counts": runs(box)}}),
    "compressed runs": coco(
        lambda *box: {"segmentation": {"size": [HEIGHT, WIDTH], "counts": compressed(runs(box))}}
    ),
}


@pytest.mark.parametrize("name", BOX_FORMATS | MASK_FORMATS)
def test_every_format_gives_the_same_truth(name, tmp_path, photos):
    samples = read((BOX_FORMATS | MASK_FORMATS)[name](tmp_path / "truth"), photos)
    assert [(sample.size, sample.boxes) for sample in samples] == [(SIZE, (box,)) for box in BOXES]
    assert list(images.pair([s.image for s in samples], photos).values()) == [
        photos / image for image in IDS
    ]
    for sample, box in zip(samples, BOXES, strict=True) if name in MASK_FORMATS else ():
        ys, xs = (np.arange(224) * side // 224 for side in (HEIGHT, WIDTH))
        assert (masks.unpack(sample.mask, 224)[0] == filled(box)[np.ix_(ys, xs)]).all()


def test_polygons_hold_the_pixels_whose_centres_they_hold():
    rng, centres = np.random.default_rng(0), np.argwhere(np.ones((40, 40)))[:, ::-1] + 0.5
    for corners in range(3, 12):
        polygon = rng.uniform(-5, 45, (corners, 2))
        assert (
            shapes.from_polygons([polygon], 40, (40, 40)).pixels.ravel()
            == points_in_poly(centres, polygon)
        ).all()


def test_caltechs_layout(tmp_path):
    (tmp_path / "Annotations/Faces_2").mkdir(parents=True)
    (tmp_path / "101_ObjectCategories/Faces").mkdir(parents=True)
    savemat(tmp_path / "Annotations/Faces_2/annotation_0001.mat", {"box_coord": [[2, 30, 5, 70]]})
    Image.new("RGB", SIZE).save(tmp_path / "101_ObjectCategories/Faces/image_0001.jpg")
    (sample,) = read(tmp_path / "Annotations")
    assert sample[:4] == ("Faces/image_0001.jpg", SIZE, ((5, 2, 70, 30),), ("Faces",))


def test_the_real_formats_agree(data):
    def truth(path, photos):
        return sorted(
            (s.size, sorted(zip(s.boxes, s.labels, strict=True)))
            for s in read(data / path, data / photos)
        )

    first, *rest = (
        truth(f"voc-20/{name}", "voc-20/images") for name in ("voc", "coco.json", "yolo")
    )
    assert rest == [first] * 2 and sum(len(boxes) for _, boxes in first) == 43
    wsol, kaggle = (
        read(data / "imagenet-500" / name, data / "imagenet-500")
        for name in ("metadata", "LOC_val_solution.csv")
    )
    assert [(s.size, s.boxes) for s in wsol] == [(s.size, s.boxes) for s in sorted(kaggle)]
    assert read(data / "cub-24")[0][2:4] == (((60, 27, 385, 331),), ("001.Black_footed_Albatross",))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_stay_on_their_objects_in_turned_photos(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    (tmp_path / "photos").mkdir()
    Image.fromarray(255 * filled(BOXES[0])).save(tmp_path / "photos/a.png", exif=exif)
    upright = np.asarray(images.load(tmp_path / "photos/a.png"))[..., 0] > 0
    ys, xs = np.nonzero(upright)
    box = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
    # The box on the upright photo, and for quarter turns also on the stored pixels.
    for stated, size in [(box, upright.shape[::-1]), (BOXES[0], SIZE)][: 1 + (orientation > 4)]:
        line = ",".join(map(str, ("a.png", *stated, *size)))
        (sample,) = read(
            write(tmp_path / "a.csv", f"image,x0,y0,x1,y1,width,height\n{line}"),
            tmp_path / "photos",
        )
        assert (sample.size, sample.boxes) == (upright.shape[::-1], (box,))
    if orientation > 4:
        (tmp_path / "masks").mkdir()
        Image.fromarray(filled(BOXES[0])).save(tmp_path / "masks/a.png")
        (sample,) = read(tmp_path / "masks", tmp_path / "photos", frame=240)
        assert (masks.unpack(sample.mask, 240)[0][::3, ::4] == upright).all()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.png,50,5,10,30", "line 3: .* is inverted"),
        ("0.png,90,5,99,30", "line 3: .* lies outside"),
        ("0.png,-400,-300,50,50", "line 3: .* starts far outside"),
        ("0.png,0,0,300,200", "line 3: .* another size"),
        ("0.png,0.1,0.1,0.5,0.5", "line 3: .* fractions"),
        ("0.png,5,5,10,30,60,80", "line 3: .* swapped"),
        ('0.png,5,5,"1,234",30', "line 3: .* decimal or a thousands"),
        ("(end of file)", "line 3: .* photo was not found"),
        ("0.png,5,5,ten,30", "line 3: .* found 'ten'"),
        ('"0.png,5,5,10,30\n2.png,1,1,2,2', "line 3: a quote"),
    ],
)
def test_a_bad_row_is_named(tmp_path, photos, row, message):
    with pytest.raises(InputError, match=f"a.csv, {message}"):
        read(
            write(tmp_path / "a.csv", f"image,x0,y0,x1,y1,width,height\n1.png,0,0,81,61\n{row}"),
            photos,
        )


def test_each_pair_of_image_and_class_is_a_sample(tmp_path, photos):
    rows = (
        "image,x0,y0,x1,y1,label\n0,1,1,5,5,Käse\nval/0.png,2,2,6,6,b\n0.PNG,3,3,7,7,c\n1.png,,,,,"
    )
    path, labels = (
        write(tmp_path / "a.csv", rows),
        write(tmp_path / "m.csv", "class;label\nb;KÄSE\n"),
    )
    assert [len(sample.boxes) for sample in read(path, photos)] == [3, 0]
    assert [(s.subject, len(s.boxes)) for s in read(path, photos, labels, by_label=True)] == [
        ("b", 2),
        ("c", 1),
    ]


@pytest.mark.parametrize("mode", ["L", "CMYK", "P", "RGBA", "LA", "I;16", "F", "PNG named JPEG"])
def test_photos_keep_their_tones(tmp_path, mode):
    gray = np.tile(np.arange(256, dtype=np.uint8), (4, 1))
    special = {"I;16": gray * np.uint16(257), "F": gray / np.float32(255), "PNG named JPEG": gray}
    picture = (
        Image.fromarray(special[mode]) if mode in special else Image.fromarray(gray).convert(mode)
    )
    picture.save(tmp_path / "a.JPEG", "TIFF" if mode in ("CMYK", "F") else "PNG")
    assert (np.asarray(images.load(tmp_path / "a.JPEG")) == gray[..., None]).all()


def test_too_many_pixels_are_refused_before_decoding(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 20000 20000 255 ")
    with (
        pytest.raises(InputError, match="over the limit"),
        pytest.warns(Image.DecompressionBombWarning),
    ):
        images.load(tmp_path / "a.pgm")
