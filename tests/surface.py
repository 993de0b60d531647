"""All that a program can depend on, as plain data."""

import dataclasses
import inspect

import click
import pytest
from _pytest.config.argparsing import Parser

import liteconform
from liteconform import adapters, pytest_plugin
from liteconform.cli import main


def parameters(function):
    """Each one's name, kind and default."""
    listed = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, "required" if p.default is p.empty else plain(p.default)] for p in listed]


def plain(default):
    return "a function" if callable(default) else repr(default)


def members(value):
    if not isinstance(value, type):
        return {"()": parameters(value)}
    if issubclass(value, Exception):
        return {base.__name__: [] for base in value.__mro__}
    if hasattr(value, "__members__"):
        return {f"{name} = {member.value}": [] for name, member in value.__members__.items()}
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    names = {*fields, *getattr(value, "__annotations__", ()), *(n for n in dir(value) if n[0] != "_")}
    methods = {n: each for n in names if inspect.isfunction(each := getattr(value, n, None)) or inspect.ismethod(each)}
    found = {name: parameters(methods[name]) if name in methods else [] for name in sorted(names)}
    return found if hasattr(value, "__struct_fields__") else {"()": parameters(value), **found}


def assert_kept(released):
    """Assert that a release's surface is still there, but for the changes that CHANGELOG.md gives a step for."""
    now, removed = surface(), {("liteconform judge", "--output"), ("liteconform.Result", "culprit")}
    for name, members in released.items():
        for member, parameters in members.items():
            if (name, member) not in removed:
                # Leaving these out still means noise. Only an empty list, which was their default, is now an error.
                old = [
                    [*each[:2], "None"] if each[::2] in (["images", "()"], ["inputs", "()"]) else each
                    for each in parameters
                ]
                kept, added = now[name][member][: len(old)], now[name][member][len(old) :]
                assert kept == old, (name, member)
                assert all(default != "required" for *_, default in added), (name, member)


def surface():
    parser = Parser(_ispytest=True)
    pytest_plugin.pytest_addoption(parser)
    fixture = type(pytest.fixture(lambda: None))
    return {
        **{f"{m.__name__}.{name}": members(getattr(m, name)) for m in (liteconform, adapters) for name in m.__all__},
        **{
            f"liteconform {name}": {
                flag if isinstance(option, click.Option) else f"argument {place}": []
                for place, option in enumerate(command.params)
                for flag in option.opts
            }
            for name, command in main.commands.items()
        },
        "pytest": {flag: [] for option in parser.getgroup("liteconform").options for flag in option.names()},
        "fixtures": {n: [] for n, each in vars(pytest_plugin).items() if isinstance(each, fixture) and n[0] != "_"},
    }
