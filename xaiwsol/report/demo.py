"""The demo's scenes and its picture."""

from collections.abc import Sequence
from pathlib import Path

from xaiwsol import messages
from xaiwsol.data.scenes import write_scenes
from xaiwsol.errors import InputError
from xaiwsol.report.gallery import draw_gallery
from xaiwsol.report.records import Record
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.views import views

SCENES = 48
PICTURE = "demo.png"
_SHOWN = ("gradcam/4", "saliency/3", "deeplift/3", "gbp/3", "saliency/0")
_CAPTION = "Synthetic scenes. Green: the truth. White: the heatmap's box at the best τ for δ = 50."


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
    by_cell, columns = {record["method"]: record for record in records}, {}
    for cell in filter(by_cell.get, _SHOWN):
        run, record = stores.heatmaps.run(f"demo/{cell}"), by_cell[cell]
        title = f"{cell}\nV2.1 = {record['value']:.1f}"
        columns[title] = views(run, run.samples()[:4], record["deltas"][1]["tau"])
    draw_gallery(columns, _CAPTION, stores.folder / PICTURE)
