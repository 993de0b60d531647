"""The entries that there are, and which of them a model is a case of."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache

from liteconform import operators
from liteconform.errors import InputError
from liteconform.model.graph import Graph, Operator
from liteconform.operators.common.entry import Entry, Properties
from liteconform.operators.common.space import Keys

_DEFAULT_KIND = "operator"


@cache
def entries() -> dict[str, Entry]:
    """By the operator's name."""
    modules = (
        importlib.import_module(f"{operators.__name__}.{m.name}") for m in pkgutil.iter_modules(operators.__path__)
    )
    return {entry.name: entry for module in modules for entry in vars(module).values() if isinstance(entry, Entry)}


def entry_for(op: Operator) -> Entry | None:
    """None where there is no reference for it."""
    entry = entries().get(op.name)
    return entry if entry and entry.covers(op) else None


def builder_of(keys: Keys) -> Entry:
    """The entry that builds a case of these keys."""
    kind = keys.get("kind", _DEFAULT_KIND)
    for entry in entries().values():
        if kind in entry.kinds:
            return entry
    kinds = sorted(each for entry in entries().values() for each in entry.kinds)
    raise InputError(f"`kind` is {kind!r}; the choices are {', '.join(kinds)}")


def main_operator(graph: Graph) -> tuple[Operator, Entry] | None:
    """The operator that a model is a case of: one that leads, or the only one."""
    known = [(op, entry) for op in graph.operators if (entry := entry_for(op))]
    leading = [(op, entry) for op, entry in known if entry.leads]
    if len(leading) > 1:
        raise InputError(f"the model has {len(leading)} {leading[0][0].name} operators; only one can be judged")
    alone = known if len(graph.operators) == 1 and set(graph.outputs) == set(graph.operators[0].outputs) else []
    return next(iter(leading or alone), None)


def entry_of(properties: Properties) -> Entry | None:
    """That of a case's main operator. Older results list all the operators, and don't name that one."""
    listed = properties.get("operators")
    names = [*listed] if isinstance(listed, list) else []
    found = (entries().get(name) for name in names)
    older = next((entry for entry in found if entry and entry.unscoped and (entry.leads or len(names) == 1)), None)
    return entries().get(str(properties.get("operator")), older)


@cache
def quirk_texts(names: tuple[str, ...] = ()) -> dict[str, str]:
    """The quirks of these operators, or of all."""
    return {name: text for entry in named(names) for name, text in entry.quirks.items()}


def named(names: Iterable[str]) -> list[Entry]:
    """The entries that these operators have. With no name, all."""
    return [entry for entry in entries().values() if not names or entry.name in names]
