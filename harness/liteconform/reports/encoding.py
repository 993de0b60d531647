"""The results model to and from strict JSON."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from liteconform.reports.migrations import migrate

_T = TypeVar("_T")


def encode(value: object) -> bytes:
    """Strict JSON in UTF-8. A NaN or an infinity that isn't in a Row becomes null."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a name that wasn't UTF-8 on disk
        plain = msgspec.to_builtins(value, str_keys=True)
        return msgspec.json.encode(map_text(lambda text: text.encode(errors="backslashreplace").decode(), plain))


def decode(content: bytes | str, kind: type[_T]) -> _T:
    """Read a run or a part of one, as this release or an earlier one wrote it."""
    tree = msgspec.json.decode(content)
    migrate(tree)
    try:
        return msgspec.convert(tree, kind)
    except msgspec.ValidationError:  # perhaps only for a null in place of a number, which is rare and slow to find
        return msgspec.convert(_with_nans(tree), kind)


def map_text(change: Callable[[str], str], value: Any) -> Any:
    """Return plain JSON values with each string among them changed, keys included."""
    if isinstance(value, dict):
        return {change(key): map_text(change, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(change, each) for each in value]
    return change(value) if isinstance(value, str) else value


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
