"""The results model to and from strict JSON."""

import math
from typing import Any, TypeVar

import msgspec

from liteconform.reports.migrations import migrate

_T = TypeVar("_T")


def encode(value: object) -> bytes:
    """Strict JSON in UTF-8. A NaN or an infinity that isn't in a Row becomes null."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a name that wasn't UTF-8 on disk
        return msgspec.json.encode(_spelled_out(msgspec.to_builtins(value)))


def decode(content: bytes | str, kind: type[_T]) -> _T:
    """Read a run or a part of one, as this release or an earlier one wrote it."""
    tree = msgspec.json.decode(content)
    migrate(tree)
    try:
        return msgspec.convert(tree, kind)
    except msgspec.ValidationError:  # perhaps only for a null in place of a number, which is rare and slow to find
        return msgspec.convert(_with_nans(tree), kind)


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {_spelled_out(key): _spelled_out(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_spelled_out, value)]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _with_nans(tree: Any) -> Any:
    """Puts NaN back where a number was written as null."""
    for node in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(node, list | dict):
            _with_nans(node)
    if isinstance(tree, dict):
        tree.update({key: math.nan for key in ("value", "allowance", "score", "budget") if tree.get(key, 0) is None})
        if isinstance(properties := tree.get("properties"), dict):
            properties.update({key: math.nan for key, value in properties.items() if value is None})
    elif None in tree:
        tree[:] = [math.nan if value is None else value for value in tree]
    return tree
