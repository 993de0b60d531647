"""results.json, to and from bytes."""

import codecs
import math
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from liteconform.errors import InputError
from liteconform.files import check_format, read_download
from liteconform.reports.columns import key_of
from liteconform.results import FORMAT, Run

_T = TypeVar("_T")


class _Versioned(msgspec.Struct):
    format: Any


def encode(value: object) -> bytes:
    """Strict JSON in UTF-8. A NaN or an infinity that isn't in a Row becomes null."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a name that wasn't UTF-8 on disk
        return msgspec.json.encode(_spelled_out(msgspec.to_builtins(value)))


def decode(content: bytes | str, kind: type[_T]) -> _T:
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.ValidationError:  # perhaps only for a null in place of a number, which is rare and slow to find
        return msgspec.convert(_with_nans(msgspec.json.decode(content)), kind)


def results_file(path: Path) -> Path:
    """The folder that --out named stands for its results.json."""
    return path / "results.json" if path.is_dir() else path


def read_run(path: Path) -> Run:
    content = read_download(path).removeprefix(codecs.BOM_UTF8)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path}: this is UTF-16 text; save it as UTF-8")
    try:
        found = msgspec.json.decode(content.decode(), type=_Versioned).format
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not a results file, since it has no `format`") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not JSON in UTF-8: {error}") from error
    check_format(path, found, FORMAT)
    try:
        run = decode(content, Run)
        _check(run)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not a results file: {error}") from error
    return run


def time_of(run: Run) -> float:
    return datetime.fromisoformat(run.started).timestamp()


def _check(run: Run) -> None:
    time_of(run)
    cases, runtimes = {case.id for case in run.cases}, set(map(key_of, run.runtimes))
    for result in run.results:
        if result.case not in cases:
            raise ValueError(f"`cases` lacks {result.case}, which has a result")
        if key_of(result) not in runtimes:
            raise ValueError(f"`runtimes` lacks {result.runtime} {result.version}, which has a result")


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
