"""`plot boxes`: one photo under several runs."""

from pathlib import Path

from xaiwsol.data.ids import Ids
from xaiwsol.errors import InputError, some
from xaiwsol.report.comparison import Comparison, tau_text
from xaiwsol.report.gallery import View
from xaiwsol.runs.scorer import truth_to_find
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.views import views


def photo_views(
    workspace: Stores, comparison: Comparison, image: str, photos: Path | None
) -> dict[str, View]:
    """By title. Runs that lack the image are passed over."""
    found, stored = {}, workspace.heatmaps.names()
    for line in comparison.lines:
        if line.name not in stored:
            raise InputError(
                f"{workspace.folder} holds only the counts of {line.name}. A picture needs its "
                "heatmaps."
            )
        run = workspace.heatmaps.run(line.name)
        done = run.index().entries
        samples = [sample for sample in truth_to_find(run, run.samples()) if sample.key in done]
        meanings = Ids(sample.image for sample in samples).meanings(image)
        if len(meanings) > 1:
            raise InputError(f"'{image}' may mean {some(meanings)}. Add its folder.")
        chosen = [sample for sample in samples if sample.image in meanings]
        part = line.score.deltas[len(line.score.deltas) // 2]
        for sample, view in zip(
            chosen, views(run, chosen, part.tau, photos) if chosen else (), strict=True
        ):
            subject = f", {sample.subject}" if len(chosen) > 1 else ""
            found[
                f"{line.name}{subject}\n{line.variant.definition.title} = "
                f"{line.score.value:.1f}\nτ = {tau_text(part.tau)} at δ = {part.delta}"
            ] = view
    if not found:
        raise InputError(f"None of these runs has the image '{image}'.")
    return found
