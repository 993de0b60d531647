"""A case's keys as a case file."""

import math
from collections.abc import Mapping
from typing import Any

import tomlkit

from liteconform.suite.load import FORMAT


def scene_file(name: str, why: str, keys: Mapping[str, Any]) -> str:
    keys = dict(keys)
    inputs = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in keys.pop("inputs", ())]
    if len(inputs) == 1 and isinstance(inputs[0], dict):
        keys |= inputs[0]
    elif inputs:
        keys["inputs"] = inputs
    table = tomlkit.table()
    for key, value in ({"name": name} | ({"why": why} if why else {}) | keys).items():
        item = _inline(value)
        table[key] = item.multiline(True) if isinstance(value, list) and len(item.as_string()) > 100 else item
    return f"format = {FORMAT}\n\n[[case]]\n{table.as_string()}"


def _inline(value: Any, depth: int = 0) -> Any:
    """In a list of lists, 1.0 is written as 1. Elsewhere the type may matter."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(each) for key, each in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_inline(each, depth + 1) for each in value)
        return array
    whole = depth > 1 and isinstance(value, float) and value.is_integer() and abs(value) < 1e9
    return int(value) if whole and (value or math.copysign(1, value) > 0) else value
