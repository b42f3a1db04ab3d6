"""The commands that draw runs, audit them and write out their boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xaiwsol import arguments, messages
from xaiwsol.arguments import PathName, Several, existing, names, whole
from xaiwsol.errors import InputError, UsageError
from xaiwsol.evaluation.metrics import choose_metrics
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.metrics.masks import PixelPrecision
from xaiwsol.evaluation.outcomes import TAU_STEP
from xaiwsol.models.choice import ModelChoice, named_model
from xaiwsol.report.output import Output, RunNames, check_format
from xaiwsol.runs.comparing import Query, compare
from xaiwsol.runs.comparison import Comparison
from xaiwsol.runs.names import select
from xaiwsol.runs.outputs import check_figure, check_outputs
from xaiwsol.runs.scorer import Scorer, with_scorer
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.workspace.base import Base

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AUDIT_FILES = "suspects.png", "classes.png", "wrong.png"


class Looking(Base):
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
        """Draw BoxAcc against τ, or for `pxap` precision against recall, to .png, .svg or .pdf.

        >>> len(ws.plot_curves("base", delta=[30, 70], output="curves.png").axes)
        2
        """
        from xaiwsol.report.curves import draw_curves

        metrics = choose_metrics(names(metric), delta, tau_step)
        kinds, wanted = BoxAccuracy | PixelPrecision, "pxap, or one of boxes such as v2"
        query = Query(names(runs, None), _one_metric(metrics, kinds, wanted))
        path = check_figure(self._stores, output)
        return with_scorer(self._stores, partial, lambda s: draw_curves(_whole(s, query), path))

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
        from xaiwsol.report.cascades import draw_cascades
        from xaiwsol.runs.views import photo_views

        metrics = choose_metrics(names(metric), delta, tau_step, tau)
        _one_metric(metrics, BoxAccuracy, "one of boxes, such as v2")
        query = Query(names(runs, None), metrics, names(tau_from, None))
        photos = existing(images, "folder")
        path = check_figure(self._stores, output, [photos])

        def job(scorer: Scorer) -> Any:
            return photo_views(scorer, _whole(scorer, query).lines, str(image), photos)

        return draw_cascades(with_scorer(self._stores, partial, job), path)

    def plot_maps(
        self,
        runs: Several = (),
        *,
        image: Several = (),
        class_: Several = (),
        wrong: bool = False,
        best: bool = False,
        worst: bool = False,
        metric: str | None = None,
        count: int | None = None,
        seed: int | None = None,
        images: PathName | None = None,
        output: PathName | None = None,
    ) -> "Figure":
        """Draw photos by runs, with each heatmap over its photo.

        The photos are those of `image`, or else `count` of the first run's: of a class, `wrong`
        predictions, the `best` or `worst` by `metric`, or a seeded sample.

        >>> figure = ws.plot_maps("base", worst=True, count=3, output="maps.png")
        """
        from xaiwsol.report.gallery import draw_maps, sample_score
        from xaiwsol.runs.choosing import USUAL_COUNT, Choice, chosen_views
        from xaiwsol.runs.verdicts import judged_samples

        ids, classes, is_ranked = names(image, None), names(class_, None), best or worst
        if ids and (classes or wrong or is_ranked or count or seed is not None):
            raise UsageError("--image names the photos. Leave out the other ways to choose them.")
        if (best and worst) or (is_ranked and seed is not None) or (metric and not is_ranked):
            raise UsageError("Give --best or --worst, with any --metric; or else a --seed.")
        photos, stores = existing(images, "folder"), self._stores
        path = check_figure(stores, output, [photos])
        if not (stored := stores.heatmaps.names()):
            raise stores.empty()
        shown = [stores.heatmaps.run(name) for name in select(names(runs, None), stored)]
        ranking, scores = None, {}
        if is_ranked:
            metrics = choose_metrics(names(metric) or ["pxap", "v2.1", "nss"])
            if metric:
                _one_metric(metrics, Metric, "any that `score` takes")
            probing = self._probing(metrics, None, None, None, photos, None, None)
            query = Query([shown[0].name], metrics, (), int(not metric), probing)

            def job(scorer: Scorer) -> Any:
                line = _whole(scorer, query).lines[0]
                return line, judged_samples(scorer, line)

            line, judged = with_scorer(stores, False, job)
            order = judged.best_first(line.metric.higher_is_better)[:: 1 if best else -1]
            ranking = [judged.samples[row] for row in order]
            scores = {judged.samples[row].key: sample_score(line, judged, row) for row in order}
        numbers = whole("--count", count) or USUAL_COUNT, whole("--seed", seed, 0) or 0
        columns = chosen_views(shown, Choice(ids, classes, wrong, ranking, *numbers), photos)
        captions = [scores[v.sample.key] for v in columns[shown[0].name] if v] if scores else ()
        return draw_maps(columns, path, captions)

    def export_boxes(
        self,
        run: str,
        *,
        output: PathName,
        tau: float | None = None,
        tau_from: Several = (),
        delta: int | None = None,
        contours: str = "largest",
        format: str | None = None,
        images: PathName | None = None,
        partial: bool = False,
        overwrite: bool = False,
    ) -> RunNames:
        """Write a run's boxes in the photos' own pixels: COCO `.json`, `.csv`, or a YOLO folder.

        >>> _ = ws.export_boxes("base/gradcam/3", tau=0.5, output="boxes.csv")
        >>> open("boxes.csv").readline().split(",")[:3]
        ['image', 'label', 'x0']
        """
        from xaiwsol.data.annotations.writing import writer_for
        from xaiwsol.runs.box_export import boxes_of, held_out_tau, write_boxes

        if (tau is None) == (not tau_from):
            raise UsageError("Give --tau, or --tau-from with a run that has truth.")
        if delta is not None and not tau_from:
            raise UsageError("--delta is for choosing τ with --tau-from.")
        contours = arguments.one_of("rule", contours, ("largest", "all"))
        path, photos = Path(output), existing(images, "folder")
        write, stored = writer_for(path, format), self._stores.one_run(run)
        if tau_from:
            sources, delta = names(tau_from, None), whole("--delta", delta, 1, 100) or 50
            tau = held_out_tau(self._stores, stored, sources, contours, delta)
        found = boxes_of(stored, arguments.number("--tau", tau, 0, 1), contours, photos, partial)
        write_boxes(self._stores, write(found, path), path, overwrite)
        count = sum(len(photo.objects) for photo in found)
        messages.note(f"Wrote {count:,} boxes of {len(found):,} photos to {path}, at τ = {tau:g}.")
        return RunNames()

    def audit(
        self,
        run: str,
        *,
        cover: int = 24,
        model: Any = None,
        weights: PathName | None = None,
        classes: PathName | Sequence[str] | None = None,
        prompt: str | None = None,
        input_size: Several = None,
        mean: Several = (),
        std: Several = (),
        tones: Several = None,
        device: Any = None,
        images: PathName | None = None,
        partial: bool = False,
        format: str = "table",
        output: PathName | None = None,
    ) -> Output:
        """Rank a run's classes by signs of a shortcut, and draw the suspects into `output`.

        If the model is at hand, a suspect's place is covered on `cover` photos to confirm it.

        >>> records = ws.audit("base/gradcam/4").records()
        >>> [(record["photos"], record["judged"], record["suspect"]) for record in records][0]
        (2, False, False)
        """
        from xaiwsol.auditing.audit import audit_run, confirm, predict
        from xaiwsol.auditing.tables import audit_records, audit_tables
        from xaiwsol.runs.photos import Album
        from xaiwsol.runs.views import SIDE, Viewer

        choice = named_model(model, weights, classes, prompt, input_size, mean, std, tones)
        if (cover := whole("--cover", cover, 0, 10_000)) == 1 or (not cover and (choice or device)):
            raise UsageError("--cover takes 2 photos or more; or 0, which runs no --model.")
        stored, format = self._stores.one_run(run), check_format(format)
        photos, folder = existing(images, "folder"), arguments.path(output)
        if folder:
            albums = photos, arguments.path(stored.origin.images)
            check_outputs(self._stores, [folder], photos=albums, are_folders=True)
            check_outputs(self._stores, [folder / name for name in AUDIT_FILES])
        result = audit_run(Viewer(stored, Album(photos, SIDE)), photos, partial)
        has_predictions = stored.classes() is not None
        if cover and (
            choice or result.suspects or (stored.identity.weights and not has_predictions)
        ):
            try:
                loaded = self._photo_model(stored, choice, device)
            except InputError as error:
                if choice or isinstance(error, UsageError):
                    raise
                result.notes.append(f"The model was not run. {error}")
            else:
                confirm(result, loaded, photos, cover)
                if not has_predictions:
                    predict(result, loaded, photos)
        records = audit_records(result)
        if folder:
            from xaiwsol.auditing.pictures import draw_audit

            draw_audit(result, records, *(folder / name for name in AUDIT_FILES))
            messages.note(f"The pictures are in {folder}.")
        return Output(records, audit_tables(result, records), format)

    def _photo_model(self, run: Run, choice: ModelChoice | None, device: Any) -> Any:
        if run.identity.weights and not run.identity.preprocessing:
            from xaiwsol.bovw.photo_model import bovw_model_of

            return bovw_model_of(run, Path(choice.spec) if choice else None)
        if not run.identity.weights and not choice:
            raise InputError(f"{run.name} has none of its own. Name one with --model.")
        from xaiwsol.models.devices import choose_device
        from xaiwsol.run_models import ModelFinder, photo_model

        finder = ModelFinder(choice, self._live, choose_device(device))
        return photo_model(finder.models([(run, False)])[0])


def _whole(scorer: Scorer, query: Query) -> Comparison:
    """A picture or a file has no place to say what was left out."""
    if (comparison := compare(scorer, query)).left_out:
        raise InputError(comparison.left_out[0])
    return comparison


def _one_metric(metrics: Sequence[Metric], kinds: Any, wanted: str) -> Sequence[Metric]:
    if len(metrics) != 1 or not isinstance(metrics[0], kinds):
        raise UsageError(f"This needs one metric: {wanted}.")
    return metrics
