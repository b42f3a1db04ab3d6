"""What the user has typed, so that no option is ignored."""

from contextlib import suppress

import click
from click.core import ParameterSource

from xaiwsol.errors import UsageError, some


def given(*names: str) -> bool:
    """Whether any of these options was typed, also with its default value."""
    source = click.get_current_context().get_parameter_source
    return any(source(name) is ParameterSource.COMMANDLINE for name in names)


def refuse_repeats(command: click.Command, words: list[str]) -> None:
    """Refuse two values for an option that takes one, where click would let the last win."""
    if isinstance(command, click.Group) and words and words[0] in command.commands:
        return refuse_repeats(command.commands[words[0]], words[1:])
    single = {
        str(option.name): option.opts
        for option in command.params
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag)
    }
    # A twin of the command, whose options collect all their values.
    twin = click.Command("", params=[p for p in command.params if p.name not in single])
    twin.params += [click.Option([*flags, name], multiple=True) for name, flags in single.items()]
    found: dict[str, object] = {}
    with suppress(click.UsageError):  # the command itself will say what is wrong
        found, _, _ = twin.make_parser(click.Context(twin)).parse_args(list(words))
    for name, flags in single.items():
        if isinstance(values := found.get(name), list) and len(set(values)) > 1:
            raise UsageError(f"{flags[-1]} takes one value, and is given {some(values)}. Keep one.")
