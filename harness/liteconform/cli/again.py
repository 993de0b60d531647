"""The commands that we print, made from the one that is running, so that they lose none of its options."""

import os
import shlex
from collections.abc import Iterator
from typing import Any, cast

import click
from click.core import ParameterSource

_OF_THIS_RUN = frozenset(
    ("--runtime", "-k", "--full", "--shard", "--shuffle", "--jobs", "--out", "-o", "--history", "--update-known")
)
"""What to run and where to put it, as opposed to how a case is fed and judged."""


def flags(command: str, *without: str) -> list[str]:
    """The options that the user gave, as far as `command` takes them too. `without` are flags to leave out."""
    context = click.get_current_context()
    other = cast(click.Group, context.find_root().command).commands[command]
    taken = {param.name: param.opts for param in other.params if isinstance(param, click.Option)}
    return [
        word
        for param in context.command.params
        if (name := param.name or "") in taken
        and isinstance(param, click.Option)
        and _OF_THIS_RUN.union(without).isdisjoint([*param.opts, *taken[name]])
        and context.get_parameter_source(name) == ParameterSource.COMMANDLINE
        for word in _words(max(taken[name][:2], key=len), param, context.params[name])
    ]


def argument(path: str | os.PathLike[str]) -> str:
    """A path that can't be taken for an option."""
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def command_line(command: str, target: str | os.PathLike[str], *more: str | os.PathLike[str]) -> str:
    """As in `command_line("fix", model, "-r", "mnn", "-o", "fixed.tflite")`, to which the user's options are added."""
    return shlex.join(["liteconform", command, argument(target), *flags(command), *map(str, more)])


def _words(flag: str, option: click.Option, value: Any) -> Iterator[str]:
    if option.is_flag or option.count:
        yield from [flag] * int(value) if value else option.secondary_opts[:1]
        return
    for each in value if option.multiple else [value]:
        yield from (flag, str(each).removesuffix(".0") if isinstance(each, float) else str(each))
