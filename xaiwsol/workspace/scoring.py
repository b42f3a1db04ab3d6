"""The commands that score and compare runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from xaiwsol import arguments
from xaiwsol.arguments import PathName, Several, existing, listed, names, whole
from xaiwsol.errors import UsageError
from xaiwsol.evaluation.metrics import METRICS, TOLERANCE, USUAL, choose_metrics, not_applicable
from xaiwsol.evaluation.outcomes import TAU_STEP
from xaiwsol.files import write_text
from xaiwsol.models.choice import named_model
from xaiwsol.report.output import FORMATS, Output, check_format, complete
from xaiwsol.report.parts import part_tables
from xaiwsol.report.scores import score_records, score_tables
from xaiwsol.runs.breakdown import broken_down, by_and_groups
from xaiwsol.runs.comparing import Query, compare
from xaiwsol.runs.comparison import Comparison
from xaiwsol.runs.names import select_one
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.scorer import Scorer, with_scorer
from xaiwsol.workspace.base import Base

_BY_SUFFIX = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}


class Scoring(Base):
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

                result.value = render_page(scorer, comparison, tables, photos)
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
