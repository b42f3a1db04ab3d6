from tests.samples import write_class_folders
from xaiwsol.data import images
from xaiwsol.data.folders import class_folders


def test_class_folders_that_link_to_each_other_give_each_photo_once(tmp_path):
    root, names = tmp_path / "photos", ("red", "green", "blue")
    write_class_folders(root, 0)
    (root / "blue").rename(tmp_path / "elsewhere")
    (root / "blue").symlink_to(tmp_path / "elsewhere")
    for name in names:
        for other in names:
            (root / name / f"also {other}").symlink_to(root / other)
        (root / name / "up").symlink_to(tmp_path)
    expected = {name: [f"{name}/{number}.png" for number in range(6)] for name in sorted(names)}
    assert {name: list(photos) for name, photos in class_folders(root).items()} == expected
    assert list(images.find_files(root)) == [image for own in expected.values() for image in own]
