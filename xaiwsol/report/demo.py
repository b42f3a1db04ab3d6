"""The demo's scenes and its picture."""

from collections.abc import Sequence
from pathlib import Path

from xaiwsol import messages
from xaiwsol.data.scenes import write_scenes
from xaiwsol.errors import InputError
from xaiwsol.evaluation.found import FoundBoxes
from xaiwsol.report.figures import Tile, draw_sheet
from xaiwsol.report.records import Record
from xaiwsol.report.tiles import UNSIGNED, Heat, picture_of
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.photos import Album
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.views import SIDE, Viewer

SCENES = 48
PICTURE = "demo.png"
_SHOWN = ("gradcam/4", "saliency/3", "deeplift/3", "gbp/3", "saliency/0")
_CAPTION = "Synthetic scenes. Green: the truth. Blue: the heatmap's box at the best τ for δ = 50."


def prepare_scenes(stores: Stores) -> Path:
    scenes, picture = stores.folder / "demo-scenes", stores.folder / PICTURE
    if picture.exists() and not scenes.exists():
        raise InputError(f"{picture} is not the demo's own. Choose another workspace with -w.")
    check_outputs(stores, [scenes], are_folders=True)
    messages.note(
        f"The demo's {SCENES} scenes are synthetic: photos pasted on textures, so that their boxes "
        "are known. Their scores say nothing about real data."
    )
    write_scenes(scenes, SCENES)
    return scenes


def draw_demo(stores: Stores, records: Sequence[Record]) -> None:
    by_cell, columns = {record["method"]: record for record in records}, []
    for cell in filter(by_cell.get, _SHOWN):
        viewer = Viewer(stores.heatmaps.run(f"demo/{cell}"), Album(None, SIDE))
        views, tau = viewer.views(viewer.samples[:4]), by_cell[cell]["deltas"][1]["tau"]
        column: list[Tile] = []
        for view in views:
            heatmap = view.frame.heatmap(view.raw)
            box = FoundBoxes(heatmap).at(tau, "largest").tolist()
            title = f"{cell}\nV2.1 = {by_cell[cell]['value']:.1f}" * (not column)
            column.append(Tile(picture_of(view, Heat(heatmap), box), title))
        columns.append(column)
    rows = list(zip([Tile(picture_of(view, None)) for view in views], *columns, strict=True))
    draw_sheet(rows, [UNSIGNED], stores.folder / PICTURE, note=_CAPTION)
