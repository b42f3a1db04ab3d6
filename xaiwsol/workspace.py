"""`Workspace`: a method for each command that uses the stores.

Each imports what it needs late, so that rescoring starts without torch, numba or matplotlib.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xaiwsol import arguments, messages
from xaiwsol.arguments import PathName, Several, existing, listed, names, whole
from xaiwsol.data.samples import FRAME
from xaiwsol.errors import InputError, UsageError
from xaiwsol.evaluation.frame import RULES
from xaiwsol.evaluation.metrics import METRICS, TOLERANCE, USUAL, choose_metrics, not_applicable
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL, Metric
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.outcomes import TAU_STEP
from xaiwsol.evaluation.trivial import TRIVIAL_METHODS
from xaiwsol.files import write_text
from xaiwsol.models.choice import DEFAULT_MODEL, ModelChoice, named_model
from xaiwsol.plugins import code_file
from xaiwsol.report.output import FORMATS, Output, RunNames, check_format, complete
from xaiwsol.report.parts import part_tables
from xaiwsol.report.scores import runs_table, score_records, score_tables
from xaiwsol.runs.breakdown import broken_down, by_and_groups
from xaiwsol.runs.comparing import Query, compare
from xaiwsol.runs.comparison import Comparison
from xaiwsol.runs.faithfulness import Probing
from xaiwsol.runs.listing import list_runs, remove_runs
from xaiwsol.runs.names import select_one
from xaiwsol.runs.outputs import check_figure, check_outputs
from xaiwsol.runs.scorer import Scorer, with_scorer
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.stored_maps import StoredMaps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BY_SUFFIX = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}


class Workspace:
    """A folder of heatmaps and their counts; by default `$XAIWSOL_WORKSPACE`, or `workspace`.

    Each method is a command, and its keywords are that command's options. Where the command takes
    several values, give one or a list. `ws[run][image]` is a stored map.

    >>> ws = xaiwsol.Workspace("workspace")
    >>> ws["base/gradcam/3"]["val/0.png"].shape
    (4, 4)
    """

    def __init__(self, folder: PathName | None = None) -> None:
        self._stores = Stores(folder)
        self.folder = self._stores.folder
        self._live: dict[str, tuple[ModelChoice, list[Any]]] = {}  # what made each run

    def __repr__(self) -> str:
        return f"Workspace({str(self.folder)!r})"

    def __getitem__(self, run: str) -> StoredMaps:
        return StoredMaps(self._stores.one_run(run))

    def __iter__(self) -> Any:
        return iter(self._stores.heatmaps.names())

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

    def score(
        self,
        runs: Several = (),
        *,
        metric: Several = (),
        delta: Several = (),
        tau_step: float = TAU_STEP,
        tau: float | None = None,
        tau_from: Several = (),
        tolerance: float = TOLERANCE,
        partial: bool = False,
        limit: int | None = None,
        by: str | None = None,
        groups: PathName | None = None,
        model: Any = None,
        weights: PathName | None = None,
        classes: PathName | Sequence[str] | None = None,
        prompt: str | None = None,
        input_size: Several = None,
        mean: Several = (),
        std: Several = (),
        tones: Several = None,
        target: int | str | None = None,
        images: PathName | None = None,
        device: Any = None,
        batch_size: int | None = None,
        annotations: PathName | None = None,
        labels: PathName | None = None,
        split: str | None = None,
        mask_values: str | None = None,
        overwrite: bool = False,
        curves: bool = False,
        format: str | None = None,
    ) -> Output:
        """Score runs, each given by its name, a prefix of whole parts or a glob; by default all.

        If one cannot be scored, the `IncompleteError` has the others' scores as its `output`.

        >>> [(r["metric"], r["images"]) for r in ws.score("base/gradcam/4", metric="v2").records()]
        [('v2', 6)]
        """
        of_tau = listed(delta) or tau is not None or tau_from or tau_step != TAU_STEP
        fitting = [m for m in USUAL if not of_tau or METRICS[m].needs != "fixations"]
        metrics = choose_metrics(names(metric) or fitting, delta, tau_step, tau, tolerance)
        choice = named_model(model, weights, classes, prompt, input_size, mean, std, tones)
        probing = self._probing(metrics, choice, limit, target, images, device, batch_size)
        usual = 0 if listed(metric) else len(USUAL)
        query = Query(names(runs, None), metrics, names(tau_from, None), usual, probing)
        by, grouping = by_and_groups(by, groups)
        if images and not probing:
            raise not_applicable("--images", [m.name for m in metrics])
        if grouping and by != "group":
            raise UsageError("`score` gives no intervals, so --groups needs --by group.")
        format = check_format(format or ("json" if curves else "table"))
        if curves and format not in ("json", "csv"):
            raise UsageError("--curves needs --format json or --format csv.")
        if overwrite and not annotations:
            raise UsageError("--overwrite needs --annotations. Counts are renewed without it.")
        if annotations or labels or split or mask_values:
            from xaiwsol.runs.truth import annotations_of, give_truth

            truth: Any = annotations_of(annotations, labels, split, mask_values)
            give_truth(self._stores, query.runs, truth, overwrite)

        def job(scorer: Scorer) -> Comparison:
            return broken_down(scorer, compare(scorer, query), by, grouping)

        comparison = with_scorer(self._stores, partial, job)
        output = Output(score_records(comparison, curves), score_tables(comparison), format)
        return complete(output, comparison.left_out)

    def report(
        self,
        runs: Several = (),
        *,
        metric: Several = (),
        delta: Several = (),
        tau_step: float = TAU_STEP,
        tau: float | None = None,
        tau_from: Several = (),
        param_from: Several = (),
        tolerance: float = TOLERANCE,
        partial: bool = False,
        limit: int | None = None,
        by: str | None = None,
        groups: PathName | None = None,
        model: Any = None,
        weights: PathName | None = None,
        classes: PathName | Sequence[str] | None = None,
        prompt: str | None = None,
        input_size: Several = None,
        mean: Several = (),
        std: Several = (),
        tones: Several = None,
        target: int | str | None = None,
        images: PathName | None = None,
        device: Any = None,
        batch_size: int | None = None,
        baseline: str | None = None,
        by_dataset: bool = False,
        intervals: bool = False,
        rename: Mapping[str, str] | Several = (),
        format: str | None = None,
        output: PathName | None = None,
    ) -> Output:
        """Compare runs, with intervals, the trivial baselines, and differences from `baseline`.

        `output` is a file to write, whose extension gives the default `format`; `html` is a page.

        >>> table = ws.report("base", metric="v2", baseline="base/gradcam/4", output="table.tex")
        >>> [record["difference"] for record in table.records()][-1]
        0.0
        """
        from xaiwsol.report.differences import report_tables
        from xaiwsol.report.paper import paper_table
        from xaiwsol.runs.uncertainty import add_intervals

        of_boxes = listed(delta) or tau is not None or tau_from
        usual = ["v2.1"] if of_boxes else ["pxap", "v2.1", *["nss"] * (tau_step == TAU_STEP)]
        metrics = choose_metrics(names(metric) or usual, delta, tau_step, tau, tolerance)
        choice = named_model(model, weights, classes, prompt, input_size, mean, std, tones)
        probing = self._probing(metrics, choice, limit, target, images, device, batch_size)
        asked = names(runs, None), metrics, names(tau_from, None)
        query = Query(*asked, int(not listed(metric)), probing, by_dataset, names(param_from, None))
        by, grouping = by_and_groups(by, groups)
        if ((renamed := arguments.renamings(rename)) or intervals) and not by_dataset:
            raise UsageError("--rename and --intervals are for the table of --by-dataset.")
        path, photos = arguments.path(output), existing(images, "folder")
        by_suffix = _BY_SUFFIX.get(path.suffix.lower() if path else "", "table")
        format = arguments.one_of("format", format or by_suffix, [*FORMATS, "html"])
        if photos and format != "html" and not probing:
            raise UsageError("--images is for --format html, and for metrics that run the model.")
        check_outputs(
            self._stores, [path], [arguments.path(groups), *(choice.files if choice else ())]
        )

        def job(scorer: Scorer) -> tuple[Comparison, Output]:
            comparison = compare(scorer, query, baseline and select_one(baseline, scorer.names))
            add_intervals(broken_down(scorer, comparison, by, grouping), grouping)
            is_paper = by_dataset and comparison.lines
            tables = (
                [paper_table(comparison, intervals, renamed)]
                if is_paper
                else report_tables(comparison)
            )
            tables += part_tables(comparison)
            result = Output(score_records(comparison), tables, format)
            if format == "html":
                from xaiwsol.report.page import render_page
                from xaiwsol.runs.examples import gather_examples

                examples = gather_examples(scorer, comparison, photos)
                result.value = render_page(comparison, tables, *examples)
            return comparison, result

        comparison, result = with_scorer(self._stores, partial, job)
        if path and comparison.lines:
            write_text(path, result.text())
        return complete(result, comparison.left_out)

    def misses(
        self,
        run: str,
        *,
        against: str | None = None,
        delta: int = 50,
        top: int | None = None,
        partial: bool = False,
        format: str = "table",
    ) -> Output:
        """Show why a run misses, by object size and by class, and where `against` differs most.

        Tables list the `top` 10 classes and images, and records all, unless `top` is given.

        >>> ws.misses("base/gradcam/4").records()[0]["images"]
        6
        """
        from xaiwsol.report.misses import first_of_each, miss_tables
        from xaiwsol.runs.misses import find_misses

        delta, top = whole("--delta", delta, 1, 100), whole("--top", top)
        lines, records = with_scorer(
            self._stores, partial, lambda scorer: find_misses(scorer, run, against, delta)
        )
        tables = miss_tables(lines, first_of_each(records, top or 10))
        return Output(first_of_each(records, top), tables, check_format(format))

    def plot_curves(
        self,
        runs: Several = (),
        *,
        metric: str = "v2.1",
        delta: Several = (),
        tau_step: float = TAU_STEP,
        partial: bool = False,
        output: PathName | None = None,
    ) -> "Figure":
        """Draw BoxAcc against τ, for each δ. `output` is a `.png`, `.svg` or `.pdf` file.

        >>> len(ws.plot_curves("base", delta=[30, 70], output="curves.png").axes)
        2
        """
        from xaiwsol.report.curves import draw_curves

        query = Query(names(runs, None), choose_metrics(names(metric), delta, tau_step))
        path = check_figure(self._stores, output)
        return draw_curves(with_scorer(self._stores, partial, lambda s: _boxes(s, query)), path)

    def plot_boxes(
        self,
        runs: Several = (),
        *,
        image: str,
        images: PathName | None = None,
        metric: str = "v2.1",
        delta: Several = (),
        tau_step: float = TAU_STEP,
        tau: float | None = None,
        tau_from: Several = (),
        partial: bool = False,
        output: PathName | None = None,
    ) -> "Figure":
        """Draw one photo's heatmaps, with their boxes at every τ.

        >>> figure = ws.plot_boxes("base/gradcam/4", image="val/0.png", output="boxes.png")
        """
        from xaiwsol.report.gallery import draw_cascades
        from xaiwsol.runs.views import photo_views

        metrics = choose_metrics(names(metric), delta, tau_step, tau)
        query = Query(names(runs, None), metrics, names(tau_from, None))
        photos = existing(images, "folder")
        path = check_figure(self._stores, output, [photos])

        def job(scorer: Scorer) -> Any:
            return photo_views(scorer, _boxes(scorer, query).lines, str(image), photos)

        return draw_cascades(with_scorer(self._stores, partial, job), path)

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

    def _probing(
        self,
        metrics: Sequence[Metric],
        choice: ModelChoice | None,
        limit: int | None,
        target: int | str | None,
        images: PathName | None,
        device: Any,
        batch_size: int | None,
    ) -> Probing | None:
        """From the options of the metrics that run a model, if one is asked for."""
        given = {"model": choice, "limit": limit, "device": device, "batch-size": batch_size}
        if target is not None and not choice:
            raise UsageError("--target needs --model. A run with its own model has its own target.")
        if not any(metric.needs in BY_THE_MODEL for metric in metrics):
            for option in (name for name, value in given.items() if value is not None):
                raise not_applicable(f"--{option}", [metric.name for metric in metrics])
            return None

        def load(runs: Any) -> Any:
            from xaiwsol.models.devices import choose_device
            from xaiwsol.run_models import ModelFinder

            return ModelFinder(choice, self._live, choose_device(device)).models(runs)

        counts = whole("--limit", limit), whole("--batch-size", batch_size)
        asked = None if target is None else str(target)
        return Probing(load, bool(choice), *counts, existing(images, "folder"), asked)


def _boxes(scorer: Scorer, query: Query) -> Comparison:
    """The comparison that a plot shows, which must be whole."""
    if len(query.metrics) != 1 or not isinstance(query.metrics[0], BoxAccuracy):
        raise UsageError("A plot needs one metric of boxes, such as v2.")
    if (comparison := compare(scorer, query)).left_out:
        raise InputError(comparison.left_out[0])
    return comparison
