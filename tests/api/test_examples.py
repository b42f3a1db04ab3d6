"""The examples in the docstrings of all public names."""

import doctest
import inspect
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import xaiwsol
from tests.samples import tiny_resnet, write_class_folders, write_maps, write_photos, write_study


def public(owner=xaiwsol):
    for name in owner.__all__:
        if inspect.ismodule(value := getattr(owner, name)):
            yield from public(value)
        else:
            yield value


PUBLIC = [*public(), *(m for name, m in inspect.getmembers(xaiwsol.Workspace) if name[0] != "_")]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files that the examples speak of."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("examples"))
        write_study(6)
        Path("photos").rename("blotches")
        shutil.rmtree("maps")
        write_photos(Path("photos"))
        write_maps(Path("maps"), np.random.default_rng(0).random((6, 7, 7)))
        write_class_folders(Path("train"), 0)
        for number, name in enumerate(("a.png", "b.png")):
            shutil.copy(f"photos/val/{number}.png", name)
        cells = {"model": tiny_resnet(), "method": "gradcam", "layer": [3, 4], "name": "base"}
        xaiwsol.Workspace("workspace").attribute("photos", annotations="photos/metadata", **cells)
    return folder


@pytest.mark.parametrize("value", PUBLIC, ids=lambda value: value.__qualname__)
def test_a_public_name_has_an_example_that_runs(value, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "copy"))
    names = {"xaiwsol": xaiwsol, "np": np, "torch": torch, "model": tiny_resnet()}
    names |= {"ws": xaiwsol.Workspace("workspace"), **vars(inspect.getmodule(value))}
    examples = doctest.DocTestFinder(recurse=value is not xaiwsol.Workspace).find(
        value, globs=names
    )
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    assert examples[0].examples
    assert not any(runner.run(example).failed for example in examples)
