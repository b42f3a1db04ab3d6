import shlex

import click

from xaiwsol import messages
from xaiwsol.cli import options
from xaiwsol.models.choice import ModelChoice


@click.command()
@options.model_options
@options.workspace_option
def demo(model: ModelChoice) -> None:
    """Run the main job on synthetic scenes, with nothing to prepare."""
    from xaiwsol.cli.output import write
    from xaiwsol.jobs.demo import PICTURE, SCENES, demo
    from xaiwsol.report.differences import report_tables

    workspace = options.workspace()
    messages.note(
        f"The demo's {SCENES} scenes are synthetic: photos pasted on textures, so that their boxes "
        "are known. Their scores say nothing about real data."
    )
    write(report_tables(demo(workspace, model)))
    command = f"xaiwsol -w {shlex.quote(str(workspace.folder))}"
    messages.note(
        f"\nThe picture is {workspace.folder / PICTURE}.\n"
        f"Rescore:  {command} score demo --metric v2 --delta 10,15,30\n"
        f"Clear up: {command} remove demo"
    )
