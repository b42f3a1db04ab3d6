import shlex

import click

from xaiwsol.cli import options
from xaiwsol.models.choice import ModelChoice


@click.command()
@options.model_options
@options.workspace_option
def demo(model: ModelChoice) -> None:
    """Run the main job on synthetic scenes, with nothing to prepare."""
    from xaiwsol.cli.output import Stderr, write
    from xaiwsol.jobs.demo import PICTURE, SCENES, demo
    from xaiwsol.report.comparison import report_tables

    workspace, monitor = options.workspace(), Stderr()
    monitor.note(
        f"The demo's {SCENES} scenes are synthetic: photos pasted on textures, so that their boxes "
        "are known. Their scores say nothing about real data."
    )
    write(report_tables(demo(workspace, model, monitor)))
    command = f"xaiwsol -w {shlex.quote(str(workspace.folder))}"
    monitor.note(
        f"\nThe picture is {workspace.folder / PICTURE}.\n"
        f"Rescore:  {command} score demo --metric v2 --delta 10,15,30\n"
        f"Clear up: {command} remove demo"
    )
