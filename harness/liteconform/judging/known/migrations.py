"""Brings the entries that earlier releases stored up to date, as they are read. The files are left as they are."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from liteconform.operators.describe import MODEL_PROPERTIES

Table: TypeAlias = dict[str, Any]
BOUNDS = ("error", "steps", "share")
"""The keys of an entry that bound the fields of a problem with the same names."""
_FIRST_OPERATORS = ["TFLite_Detection_PostProcess", "RESHAPE"]
"""The only operators that had cases before entries could name one."""


def migrated(table: Table, bundled: Mapping[str, Table]) -> Table:
    """Return an entry's keys as they are written today. `bundled` holds the entries that ship, by id."""
    table = _with_todays_evidence(table, bundled.get(str(table.get("id")), {}))
    return table if table.get("operator") else _scoped(table)


def _with_todays_evidence(table: Table, shipped: Table) -> Table:
    """Give a copy of a bundled entry that matched on text the quirk or the bounds that the entry has now."""
    if table.get("verdict") != "wrong" or "message" not in table or table.keys() & BOUNDS:
        return table
    if "quirk" in shipped:
        return {key: value for key, value in table.items() if key != "message"} | {"quirk": shipped["quirk"]}
    return table | {key: shipped[key] for key in BOUNDS if key in shipped}


def _scoped(table: Table) -> Table:
    """Keep an entry that names no operator to the cases that it could have been written for.

    On a case of any other operator the fault is known if it shows, and a pass is no news, unless the case is named.
    """
    listed = {key: _conditions(table[key]) for key in ("when", "sometimes", "unless") if key in table}
    if not all(isinstance(each, dict) for conditions in listed.values() for each in conditions):
        return table  # the parser names the mistake
    scoped = {key: [*map(_on_first_operators, conditions)] for key, conditions in listed.items()}
    if general := [each for each in scoped.get("when", ()) if not each.keys() & {"case", "operator"}]:
        narrowed = [{"operator": [*_FIRST_OPERATORS, ""], **each} for each in general]
        scoped["when"] = [each for each in scoped["when"] if each not in general] + narrowed
        scoped["sometimes"] = scoped.get("sometimes", []) + general
    return table | scoped


def _on_first_operators(condition: Table) -> Table:
    return condition if condition.keys() <= MODEL_PROPERTIES.keys() else {"operator": _FIRST_OPERATORS, **condition}


def _conditions(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
