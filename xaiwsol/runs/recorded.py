"""Where a run's model and method came from, so that they can be run again.

A workspace may be a stranger's, and must not choose what code runs. So a user's file is run only
if the system's own record of its last change, which no archive or copy can set, is still the same.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from xaiwsol.errors import InputError
from xaiwsol.models.choice import DEFAULT_PROMPT, ModelChoice
from xaiwsol.plugins import LIVE, code_file
from xaiwsol.runs.identity import Origin
from xaiwsol.runs.store.heatmaps import Run


def sources_of(
    choice: ModelChoice, is_zero_shot: bool, tree: Path | None, methods: Sequence[object]
) -> Origin:
    specs = [_absolute(str(spec)) for spec in (choice.spec, *methods)]
    files = filter(None, map(code_file, specs))
    return Origin(
        model_spec=specs[0],
        weights_file=str(choice.weights.absolute()) if choice.weights else None,
        prompt=(choice.prompt or DEFAULT_PROMPT) if is_zero_shot else None,
        tree_file=str(tree.absolute()) if tree else None,
        method_specs=list(filter(code_file, specs[1:])) or None,
        code_times={str(file): file.stat().st_ctime_ns for file in files if file.exists()},
    )


def _absolute(spec: str) -> str:
    if file := code_file(spec):
        return f"{file.resolve()}:{spec.rpartition(':')[2]}"
    folder = Path(spec).parent if Path(spec).name.startswith("epoch-") else Path(spec)
    return str(Path(spec).resolve()) if folder.is_dir() else spec


def recorded_choice(run: Run) -> ModelChoice:
    origin = run.origin
    spec = origin.model_spec or str(origin.model)  # 0.2.0 kept only a name
    weights = Path(origin.weights_file) if origin.weights_file else None
    classes = run.classes() if origin.prompt else None
    names = tuple(map(classes.name, range(len(classes)))) if classes else None
    choice = ModelChoice(spec, weights, names, prompt=origin.prompt)
    needed = [*choice.files, Path(spec).parent if Path(spec).is_absolute() else None]
    if spec.startswith(LIVE) or not (origin.model_spec or re.fullmatch(r"[\w.:-]+", spec)):
        cause = "which cannot be loaded by that name"
    elif absent := [path for path in needed if path and not path.exists()]:
        cause = f"and {absent[0]} is gone"
    elif not _is_untouched(spec, origin):
        cause = "whose file has changed or moved since"
    else:
        return choice
    raise InputError(f"{run.name} was made by {origin.model}, {cause}. Give it with --model.")


def recorded_method(run: Run) -> str:
    name = str(run.identity.method)
    spec = next((s for s in run.origin.method_specs or () if s.endswith(f":{name}")), name)
    if not _is_untouched(spec, run.origin) or (run.identity.code and not run.identity.imports):
        raise InputError(
            f"The function that made {run.name} has changed, or is not at hand. Repeat the call "
            "of `attribute`, with --check N."
        )
    return spec


def _is_untouched(spec: str, origin: Origin) -> bool:
    if not (file := code_file(spec)):
        return True
    return file.exists() and file.stat().st_ctime_ns == (origin.code_times or {}).get(str(file))
