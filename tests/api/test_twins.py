"""Each command is a public function, whose keywords are its options."""

import inspect

import click
import pytest

import xaiwsol
from xaiwsol.cli.main import main
from xaiwsol.cli.twins import find_twin


def commands(group=main):
    for command in group.commands.values():
        yield from commands(command) if isinstance(command, click.Group) else [command]


@pytest.mark.parametrize("command", [*commands()], ids=lambda command: command.twin)
def test_options_and_keywords_have_the_same_names_and_defaults(command):
    keywords = dict(inspect.signature(find_twin(command.twin)).parameters)
    options = {option.name: option for option in command.params}
    assert options.keys() - {"workspace"} == keywords.keys() - {"self", "workspace"}
    typed = command.make_context("", [], resilient_parsing=True).params
    for name, value in typed.items():
        default = keywords[name].default
        if options[name].required:  # a figure need not be saved from Python
            assert default is inspect.Parameter.empty or name == "output"
        else:
            assert str(value) == str(default) or value == default, name


def test_each_method_of_a_workspace_is_a_command():
    methods = {f"Workspace.{name}" for name in dir(xaiwsol.Workspace) if name[0] != "_"}
    assert methods <= {command.twin for command in commands()}
