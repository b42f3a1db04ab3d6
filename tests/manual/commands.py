"""The command reference, from `--help`. `make docs` writes it."""

import re

import click

from xaiwsol.cli.examples import EXAMPLES
from xaiwsol.cli.main import main


def named_commands(group=main, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from named_commands(command, f"{name} ")
        else:
            yield prefix + name, command


def reference():
    commands = sorted(named_commands(), key=lambda pair: list(EXAMPLES).index(pair[1].twin))
    rows, sections = [], []
    for name, command in commands:
        summary = command.get_short_help_str(200)
        rows.append(f"| [`{name}`](#{name.replace(' ', '-')}) | {summary} |\n")
        settings = main.context_settings | {"terminal_width": 100}
        text = command.get_help(click.Context(command, info_name=f"xaiwsol {name}", **settings))
        text = re.sub(r".*--help .*\n", "", text)
        sections.append(f"\n## {name}\n\n```text\n{text}\n```\n")
    heading = "# Commands\n\nThis page is each command's `--help`; `make docs` renews it.\n\n"
    return f"{heading}| command | job |\n|---|---|\n{''.join(rows)}{''.join(sections)}"


if __name__ == "__main__":
    print(reference(), end="")
