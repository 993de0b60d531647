"""Reads a folder of case files."""

import itertools
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from liteconform import keys
from liteconform.case import Case
from liteconform.errors import InputError
from liteconform.files import BUNDLED_SUITE, read_toml
from liteconform.generate import build_case
from liteconform.suite.select import select

FORMAT = 1
MOST_CASES_IN_A_FILE = 2000
_ID_PART = re.compile(r"(?!\.+$)[\w.+=,-]+")


@dataclass(frozen=True)
class Listed:
    """A case that is named but not yet built."""

    id: str
    build: Callable[[], Case]


class _File(Struct, frozen=True):
    defaults: dict[str, Any] = {}  # noqa: RUF012
    case: list[dict[str, Any]] = []  # noqa: RUF012


class _Heading(Struct, frozen=True):
    """The keys of a [[case]] that are about the case, not its model."""

    name: str = ""
    why: str = ""
    links: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    grid: dict[str, Annotated[list[bool | int | float | str], Meta(min_length=1)]] = {}  # noqa: RUF012


def load_suite(folder: str | os.PathLike[str] | None = None, keyword: str = "") -> list[Case]:
    """The cases of a folder, by default the suite that ships with liteconform, that match a `-k` expression."""
    listed = {entry.id: entry for entry in list_suite(Path(folder or BUNDLED_SUITE))}
    return [listed[case_id].build() for case_id in select(list(listed), keyword)]


def list_suite(folder: Path) -> list[Listed]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of cases")
    listed: dict[str, Listed] = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.suffix.lower() != ".toml" or any(part.startswith(".") for part in relative.parts):
            continue
        for entry in _list_file(path, relative.with_suffix("").as_posix()):
            if listed.setdefault(entry.id, entry) is not entry:
                raise InputError(f"{path}: two cases have the id {entry.id}; give one another `name`")
    if not listed:
        raise InputError(f"{folder}: there are no case files (*.toml) in it")
    return list(listed.values())


def _list_file(path: Path, family: str) -> Iterator[Listed]:
    tables, where = read_toml(path, FORMAT), str(path)
    try:
        file = keys.parse(tables, _File)
        if not file.case:
            raise InputError("it has no [[case]]")
        total = 0
        for number, table in enumerate(file.case, 1):
            where = f"{path}: case {table.get('name', number)!r}"
            given = file.defaults | table
            heading = keys.parse({key: given.pop(key) for key in _Heading.__struct_fields__ if key in given}, _Heading)
            if both := [key for key in heading.grid if key in table]:
                raise InputError(f"`{both[0]}` is given both by itself and in `grid`")
            total += math.prod(map(len, heading.grid.values()))
            if total > MOST_CASES_IN_A_FILE:
                raise InputError(f"`grid` takes the file past the limit of {MOST_CASES_IN_A_FILE:,} cases")
            for values in itertools.product(*heading.grid.values()):
                point = dict(zip(heading.grid, values, strict=True))
                case_id = f"{family}/{_name(heading.name, point)}"
                yield Listed(case_id, partial(_build, where, case_id, given | point, heading, family))
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _name(name: str, point: dict[str, Any]) -> str:
    shown = [f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in point.items()]
    full = ",".join(filter(None, [name, *shown]))
    if not _ID_PART.fullmatch(full):
        raise InputError("`name` is needed, and may hold letters, digits and . + = , _ - but no spaces")
    return full


def _build(where: str, case_id: str, given: dict[str, Any], heading: _Heading, family: str) -> Case:
    try:
        case = build_case(case_id, given)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    return replace(case, tags=(family, *heading.tags), why=heading.why, links=heading.links)
