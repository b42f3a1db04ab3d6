"""`demo`: the main job on synthetic scenes."""

from xaiwsol.data.annotations.reading import Annotations
from xaiwsol.data.scenes import write_scenes
from xaiwsol.errors import InputError
from xaiwsol.jobs.report import report
from xaiwsol.jobs.request import Request
from xaiwsol.jobs.score import Query
from xaiwsol.models.choice import ModelChoice
from xaiwsol.report.comparison import Comparison
from xaiwsol.report.gallery import draw_gallery
from xaiwsol.runs.making import attribute
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.views import views

SCENES = 48
PICTURE = "demo.png"
_SHOWN = ("gradcam/4", "saliency/3", "deeplift/3", "gbp/3", "saliency/0")


def demo(workspace: Stores, model: ModelChoice) -> Comparison:
    scenes = workspace.folder / "demo-scenes"
    picture = workspace.folder / PICTURE
    if picture.exists() and not scenes.exists():
        raise InputError(f"{picture} is not the demo's own. Choose another workspace with -w.")
    check_outputs(workspace, [scenes])
    write_scenes(scenes, SCENES)
    names = attribute(
        workspace, Request(scenes, Annotations(scenes / "metadata"), model, name="demo")
    )
    comparison = report(workspace, Query(names), "demo/gradcam/4")
    scores = {line.result.run: line.score for line in comparison.lines}
    columns = {}
    for cell in _SHOWN:
        run, result = workspace.heatmaps.run(f"demo/{cell}"), scores[f"demo/{cell}"]
        columns[f"{cell}\nV2.1 = {result.value:.1f}"] = views(
            run, run.samples()[:4], result.deltas[1].tau
        )
    caption = (
        "Synthetic scenes. Green: the true box. White: the heatmap's box at the best τ for δ = 50."
    )
    draw_gallery(columns, caption, picture)
    return comparison
