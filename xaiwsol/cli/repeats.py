"""Refusing an option that is given twice."""

from contextlib import suppress

import click

from xaiwsol.errors import UsageError, some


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
    typed: dict[str, object] = {}
    with suppress(click.UsageError):  # the command itself will say what is wrong
        typed, _, _ = twin.make_parser(click.Context(twin)).parse_args(list(words))
    for name, flags in single.items():
        if isinstance(values := typed.get(name), list) and len(set(values)) > 1:
            raise UsageError(f"{flags[-1]} takes one value, and is given {some(values)}. Keep one.")
