"""`Workspace`: a method for each command that uses the stores.

Each imports what it needs late, so that rescoring starts without torch, numba or matplotlib.
"""

from collections.abc import Sequence
from typing import Any

from xaiwsol import messages
from xaiwsol.arguments import PathName, Several
from xaiwsol.models.choice import DEFAULT_MODEL
from xaiwsol.report.output import Output
from xaiwsol.runs.stored_maps import StoredMaps
from xaiwsol.workspace.looking import Looking
from xaiwsol.workspace.making import Making


class Workspace(Making, Looking):
    """A folder of heatmaps and their counts; by default `$XAIWSOL_WORKSPACE`, or `workspace`.

    Each method is a command, and its keywords are that command's options. Where the command takes
    several values, give one or a list. `ws[run][image]` is a stored map.

    >>> ws = xaiwsol.Workspace("workspace")
    >>> ws["base/gradcam/3"]["val/0.png"].shape
    (4, 4)
    """

    def __repr__(self) -> str:
        return f"Workspace({str(self.folder)!r})"

    def __getitem__(self, run: str) -> StoredMaps:
        return StoredMaps(self._stores.one_run(run))

    def __iter__(self) -> Any:
        return iter(self._stores.heatmaps.names())

    def demo(
        self,
        *,
        model: Any = DEFAULT_MODEL,
        weights: PathName | None = None,
        classes: PathName | Sequence[str] | None = None,
        prompt: str | None = None,
        input_size: Several = None,
        mean: Several = (),
        std: Several = (),
        tones: Several = None,
    ) -> Output:
        """Run the main job on synthetic scenes, and draw `demo.png` into the workspace.

        >>> len(xaiwsol.Workspace("trial").demo(model=model).records())
        18
        """
        from xaiwsol.report.demo import PICTURE, draw_demo, prepare_scenes

        scenes = prepare_scenes(self._stores)
        made = self.attribute(
            scenes,
            annotations=scenes / "metadata",
            name="demo",
            model=model,
            weights=weights,
            classes=classes,
            prompt=prompt,
            input_size=input_size,
            mean=mean,
            std=std,
            tones=tones,
        )
        report = self.report(made, baseline="demo/gradcam/4")
        draw_demo(self._stores, report.records())
        messages.note(f"The picture is {self.folder / PICTURE}.")
        return report
