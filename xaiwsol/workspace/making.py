"""The commands that make, move and list runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from xaiwsol import arguments, messages
from xaiwsol.arguments import PathName, Several, existing, listed, names, whole
from xaiwsol.data.samples import FRAME
from xaiwsol.errors import UsageError
from xaiwsol.evaluation.frame import RULES
from xaiwsol.evaluation.trivial import TRIVIAL_METHODS
from xaiwsol.models.choice import DEFAULT_MODEL, ModelChoice
from xaiwsol.plugins import code_file
from xaiwsol.report.output import Output, RunNames, check_format
from xaiwsol.report.scores import runs_table
from xaiwsol.runs.listing import list_runs, remove_runs
from xaiwsol.workspace.scoring import Scoring


class Making(Scoring):
    def attribute(
        self,
        images: PathName,
        *,
        annotations: PathName | None = None,
        labels: PathName | None = None,
        split: str | None = None,
        mask_values: str | None = None,
        model: Any = DEFAULT_MODEL,
        weights: PathName | None = None,
        classes: PathName | Sequence[str] | None = None,
        prompt: str | None = None,
        input_size: Several = None,
        mean: Several = (),
        std: Several = (),
        tones: Several = None,
        method: Several = (),
        layer: Several = (),
        param: Mapping[str, Several] | Several = (),
        target: int | str = "predicted",
        tree: PathName | None = None,
        like: str | None = None,
        name: str | None = None,
        limit: int | None = None,
        device: Any = None,
        batch_size: int | None = None,
        shard: str | tuple[int, int] | None = None,
        check: int | None = None,
        frame: int = FRAME,
        overwrite: bool = False,
    ) -> RunNames:
        """Make the heatmaps that are missing, as the runs `NAME/METHOD/LAYER`.

        `model` is a spec or a module, which is left as it is, and a `method` a name or a function
        of `(model, images, targets)`. `param`, such as `{"gamma": [0.3, 0.6]}`, makes a run for
        each value. Under torchrun, every process must make this call.

        >>> ws.attribute("photos", model=model, method=["gbp", "center"], layer=3, name="new")
        ['new/center', 'new/gbp/3']
        """
        from xaiwsol.distributed import joined
        from xaiwsol.runs.making import make_runs
        from xaiwsol.runs.recorded import sources_of
        from xaiwsol.runs.resume import origin_of
        from xaiwsol.runs.sources import Source
        from xaiwsol.runs.truth import annotations_of

        truth = annotations_of(annotations, labels, split, mask_values)
        choice = ModelChoice.of(model, weights, classes, prompt, input_size, mean, std, tones)
        trivial = [m for m in names(method) if m in TRIVIAL_METHODS]
        methods = [m for m in listed(method) if m not in trivial]
        tree_path, shard, check = existing(tree), arguments.shard(shard), whole("--check", check)
        batch_size = whole("--batch-size", batch_size)
        if check and shard[1] > 1:
            raise UsageError("--check needs the whole run. Add it once the shards are done.")
        settings = arguments.parameters(param)
        of_a_model = {
            "--layer": names(layer),
            "--param": settings,
            "--tree": tree,
            "--check": check,
        }
        for option in filter(of_a_model.get, of_a_model) if trivial and not methods else ():
            raise UsageError(f"{trivial[0]} runs no model. Leave out {option}.")
        like_run = self._stores.one_run(like) if like else None
        side = arguments.frame_side(frame)
        source = Source(existing(images), truth, like_run, side, whole("--limit", limit))
        inputs = [*choice.files, tree_path, *map(code_file, names(method))]

        def load_model() -> Any:
            from xaiwsol.attribution.methods import choose_cells
            from xaiwsol.models.devices import choose_device
            from xaiwsol.models.loading import load_classifier
            from xaiwsol.run_models import load_maker
            from xaiwsol.runs.model_maps import ModelMaps

            cells = choose_cells(methods, names(layer), settings)
            place = choose_device(device, world)
            classifier = load_classifier(choice)
            maker, digest = load_maker(classifier, cells, tree_path, place)
            specs = [m for m in methods if not callable(m)]
            sources = sources_of(choice, bool(classifier.derived), tree_path, specs)
            return ModelMaps(classifier, maker, str(target), digest, batch_size, sources)

        with joined() as world:
            made = make_runs(
                self._stores.heatmaps,
                choice.short_name if name is None else name,
                source,
                str(target),
                trivial,
                load_model if methods or not trivial else None,
                origin_of(source.root, truth, inputs),
                overwrite,
                shard,
                world,
            )
        self._live |= dict.fromkeys(made, (choice, methods))
        if check and world.is_first:
            options = {"limit": check, "device": device, "batch_size": batch_size}
            checks = self.score(made[len(trivial) :], metric="deletion,randomization", **options)
            messages.note(str(checks))
        return RunNames(made)

    def import_heatmaps(
        self,
        maps: PathName,
        *,
        annotations: PathName,
        name: str,
        labels: PathName | None = None,
        split: str | None = None,
        mask_values: str | None = None,
        images: PathName | None = None,
        predictions: PathName | None = None,
        frame: int = FRAME,
        normalize: str = "auto",
        overwrite: bool = False,
    ) -> RunNames:
        """Store heatmaps that another tool made: a folder of `<image id>.npy`, or one `.npz`.

        >>> ws.import_heatmaps("maps", annotations="photos/metadata", name="theirs")
        ['theirs']
        """
        from xaiwsol.runs.exchange import import_heatmaps
        from xaiwsol.runs.truth import annotations_of

        if not (truth := annotations_of(annotations, labels, split, mask_values)):
            raise UsageError("An import needs --annotations.")
        files = existing(maps), existing(images, "folder"), existing(predictions, "file")
        framing = arguments.frame_side(frame), arguments.one_of("rule", normalize, RULES)
        import_heatmaps(self._stores.heatmaps, name, truth, *files, *framing, overwrite)
        return RunNames([name])

    def export_heatmaps(
        self, run: str, folder: PathName, *, partial: bool = False, overwrite: bool = False
    ) -> RunNames:
        """Write a run's maps as they are scored, to `folder/<image id>.npy`, for wsolevaluation.

        >>> _ = ws.export_heatmaps("base/gradcam/4", "out")
        >>> np.load("out/val/0.png.npy").shape
        (224, 224)
        """
        from xaiwsol.runs.exchange import export_heatmaps

        export_heatmaps(self._stores, self._stores.one_run(run), Path(folder), partial, overwrite)
        return RunNames()

    def runs(self, runs: Several = (), *, format: str = "table") -> Output:
        """List the runs, and how far each has come.

        >>> [(r["run"], r["maps"]) for r in ws.runs("base/*/4").records()]
        [('base/gradcam/4', 6)]
        """
        records = list_runs(self._stores, names(runs, None))
        return Output(records, [runs_table(self.folder, records)], check_format(format))

    def merge(self, sources: Several, *, run: Several = ()) -> RunNames:
        """Copy other workspaces' runs into this one, and join the shards of a run.

        >>> xaiwsol.Workspace("all").merge(ws, run="base/gradcam/4")
        ['base/gradcam/4']
        """
        from xaiwsol.runs.merge import merge

        given = sources if isinstance(sources, list | tuple) else [sources]
        folders = [existing(getattr(source, "folder", source), "folder") for source in given]
        return RunNames(merge(self._stores, folders, names(run)))

    def remove(self, runs: Several) -> RunNames:
        """Delete runs, with their heatmaps and counts.

        >>> ws.remove("base/*/3")
        ['base/gradcam/3']
        """
        return RunNames(remove_runs(self._stores, names(runs, None)))
