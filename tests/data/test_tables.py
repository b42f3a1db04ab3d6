import pytest

from tests.data.files import read, write
from xaiwsol.data.classes import read_names
from xaiwsol.data.predictions import read_predictions
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError

BOX = 20, 15, 60, 45


@pytest.mark.parametrize(
    "text",
    [
        "patientId,x,y,width,height,Target\n0,20,15,40,30,1",
        "image,x1,y1,w,h\n0,20,15,40,30",
        "image,x_center,y_center,width,height\n0,40,30,40,30",
        "image,x,y,w,h,width,height\n0,20,15,40,30,80,60",
        "image,x1,y1,x2,y2,x3,y3,x4,y4\n0,40,15,60,30,40,45,20,30",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\n0,/m/x,0.25,0.75,0.25,0.75",
        "image,x0,y0,x1,y1,angle,set\n0,20,15,60,45,0,birds",
        "image,x0,y0,x1,y1,Split\n1,1,1,2,2,Training\n0,20,15,60,45,test\n2,1,1,2,2,valid",
    ],
)
def test_boxes_go_by_their_columns_titles(tmp_path, photos, text):
    (sample,) = read(write(tmp_path / "a.csv", text), photos)
    assert sample[:3] == ("0", (80, 60), (BOX,))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,a,b,c,d\n0,20,15,40,30", "found image, a, b, c, d. Title them"),
        ("thing,x,y,w,h\n0,20,15,40,30", "line 1: no column is known to hold the image"),
        ("image,x,y,w,h\n0,.5,.5,.2,.2", "corner or its centre"),
        ("image;x;y;w;h\n0;2;1;1.200;3", "line 2: '1.200' may have a decimal or a thousands point"),
        ("image,x,y,w,h,split\n0,2,1,4,3,test\n1,2,1,4,3,tset", "its splits are test, tset"),
        ("image,x,y,w,h,rotation\n0,20,15,40,30,45", "line 2: the box has an angle"),
        ("image,x,y,w,h,split\n0,2,1,4,3,0\n1,2,1,4,3,1", "its splits are 0, 1. .* --split all"),
    ],
)
def test_a_table_with_two_readings_is_refused(tmp_path, photos, text, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "a.csv", text), photos)


def mapped(folder, labels, table):
    rows = "".join(f"\n{n}.png,1,1,9,9,9,9,{label}" for n, label in enumerate(labels))
    boxes = write(folder / "a.csv", f"image,x0,y0,x1,y1,width,height,label{rows}")
    return [s.labels[0] for s in read(boxes, labels=write(folder / "labels.csv", table))]


@pytest.mark.parametrize(
    "table",
    [
        "cat,281\ndog,7",
        "note;Class;Label\n;281.0;CAT",
        "to,from\n281,cat",
        "sep=;\nMy labels\ncat;2.81e+02",
    ],
)
def test_a_label_that_the_model_knows_needs_no_row(tmp_path, table):
    assert mapped(tmp_path, ["cat", "zebra"], table) == ["281", "zebra"]


@pytest.mark.parametrize(
    ("labels", "table", "message"),
    [
        (["cat", "zebra"], "cats,281\nzebra,340", "no row for the label 'cat', but one for 'cats'"),
        (["1", "2"], "1,281", "no row for the label 2"),
        (["cat"], "281,cat", "no row for the label cat"),
        (["1", "2"], "imagenet,ours\n2,1\n1,2", "line 1: the titles imagenet, ours"),
        (["cat"], "cat,#N/A", "line 1: '#N/A' is no class"),
        ([""], "cat,281", "Leave out --labels"),
    ],
)
def test_a_faulty_table_of_labels(tmp_path, labels, table, message):
    with pytest.raises(InputError, match=message):
        mapped(tmp_path, labels, table)


@pytest.mark.parametrize(
    "text",
    [
        "cat\nred fox, wild\n",
        'cat;;\r\n"red fox, wild";;\r\n;;',
        "1 cat\n2 red fox, wild",
        '1,"red fox, wild"\n0,cat',
        "red fox, wild\t1\ncat\t0",
        "Name;Note;Index\nred fox, wild;;1\ncat;a pet;0",
        "class_name\ncat\nred fox, wild",
    ],
)
def test_class_names(tmp_path, text):
    assert read_names(write(tmp_path / "a.txt", text)) == ["cat", "red fox, wild"]


def guesses(folder, text, labels=("1", "2")):
    samples = [Sample(f"{n}.png", labels=(label,)) for n, label in zip("ab", labels, strict=True)]
    classes, ranked = read_predictions(write(folder / "p.csv", text), samples)
    return [[classes.name(guess) for guess in ranked[sample.image]] for sample in samples]


@pytest.mark.parametrize(
    ("text", "ranks"),
    [
        ("image,y_true,y_pred\na,1,1\nb,2,7", 1),
        ("id,label\na,1\nb,7", 1),
        (",label,predicted_class,pred_score\na,1,1,0.9\nb,2,7,1", 1),
        ("file,pred_id,pred_name\na,1,cat\nb,7,dog", 1),
        ("z,5,6\na,1,3\nb,7,2", 2),
        ("image,top_2,top_1\na,3,1\nb,2,7", 2),
        ('image,top1,top5\na,1,"[1, 3]"\nb,7,"[7, 2]"', 2),
        ("image,pred,top5\na,1,1 3\nb,7,7 2", 2),
        ("ImageId,PredictionString\na,1 0 0 9 9 3 0 0 9 9\nb,7 0 0 9 9 2 0 0 9 9", 2),
    ],
)
def test_predictions_go_by_their_columns_titles(tmp_path, text, ranks):
    assert guesses(tmp_path, text) == [["1", "3"][:ranks], ["7", "2"][:ranks]]


def test_a_class_is_one_however_it_is_spelled(tmp_path):
    assert guesses(tmp_path, "a,Red Fox\nb,ant", ("red_fox", "cat")) == [["red_fox"], ["ant"]]


def test_stored_imports_keep_their_classes_and_numbers(tmp_path):
    samples = [Sample("a", labels=("#2",)), Sample("b", labels=("#1",))]
    classes, ranked = read_predictions(write(tmp_path / "p.csv", "a,2,10\nb,3,2"), samples)
    assert classes.names == [["10", "#10"], ["2", "#2"], ["3", "#3"], ["1", "#1"]]
    assert ranked == {"a": [1, 0], "b": [2, 1]}


@pytest.mark.parametrize(
    ("text", "labels", "message"),
    [
        ("image,top1\na,1\nb,#N/A", "12", "line 3: '#N/A' is no class"),
        ("image,top1\na,1\nb,failed", "12", "line 3: 'failed' is no class among numbers"),
        ("image,top1\na,x\nb,NaN", "xy", "line 3: 'NaN' is no class"),
        ("image,top1\na,1\nb,0.9", "12", "line 3: .* no scores"),
        ("image,actual,answer\na,1,1\nb,2,7", "12", "line 1: the titles image, actual, answer"),
        ("sample,actual,answer\na,x,x\nb,y,z", "xy", "line 1: the titles"),
        ("a,1,1\nb,2,7", "12", "line 1: a class comes twice"),
        ("image,pred,guess\na,1,2\nb,2,7", "12", "line 1: several columns"),
        ("image,top1,top3\na,1,2\nb,2,7", "12", "line 1: the ranks"),
        ("image,top1\na,1\nb,2", ("cat", "2"), "the label cat .* --labels"),
        ("image,top1\na,1\nb,2", ("#1", "2"), "the label 1 .* --labels"),
        ("image,top1\na,1\nb,2", "xy", "No class in .* --labels"),
    ],
)
def test_predictions_with_two_readings_are_refused(tmp_path, text, labels, message):
    with pytest.raises(InputError, match=message):
        guesses(tmp_path, text, labels)
