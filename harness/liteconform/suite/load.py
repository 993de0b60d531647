"""Reads a folder of case files."""

import difflib
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

from liteconform.errors import InputError, naming
from liteconform.inputs.own import own_case
from liteconform.model.case import Case
from liteconform.suite.generate import build_case
from liteconform.suite.pairwise import covering
from liteconform.suite.select import select
from liteconform.support import keys, limits
from liteconform.support.files import BUNDLED_SUITE, read_toml

FORMAT = 1
_ID_PART = re.compile(r"(?!\.+$)[\w.+=,-]+")
_Values: TypeAlias = dict[str, Annotated[list[bool | int | float | str | list[int]], Meta(min_length=1)]]


@dataclass(frozen=True)
class Listed:
    """A case that is named but not yet built."""

    id: str
    build: Callable[[], Case]
    keys: dict[str, Any] | None = None
    """None for a model that was dropped in."""
    core: bool = True
    """Whether a run has it without being asked for all."""
    recipe: str = ""
    """All that it is made from, if it may be kept in the cache. One that TensorFlow exports may not."""


class _File(Struct, frozen=True):
    core: list[str] | None = None
    defaults: dict[str, Any] = {}
    case: list[dict[str, Any]] = []


class _Heading(Struct, frozen=True):
    """The keys of a [[case]] that are about the case, not its model."""

    name: str = ""
    why: str = ""
    links: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    grid: _Values = {}
    pairwise: _Values = {}


def load_suite(folder: str | os.PathLike[str] | None = None, keyword: str = "") -> list[Case]:
    """The cases of a folder, by default the suite that ships with liteconform, that match a `-k` expression."""
    return [entry.build() for entry in selected(Path(folder) if folder else None, keyword)]


def selected(folder: Path | None, keyword: str) -> list[Listed]:
    listed = {entry.id: entry for entry in list_suite(folder or BUNDLED_SUITE)}
    return [listed[case_id] for case_id in select(list(listed), keyword)]


def load_cases(folder: Path | None, ids: Sequence[str]) -> list[Case]:
    listed = {entry.id: entry for entry in list_suite(folder or BUNDLED_SUITE)}
    for case_id in ids:
        if case_id not in listed:
            hint = "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(case_id, listed, 1))
            raise InputError(f"there is no case with the id {case_id!r}{hint}")
    return [listed[case_id].build() for case_id in ids]


def list_suite(folder: Path) -> list[Listed]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of cases")
    listed: dict[str, Listed] = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        lister = {".toml": _list_file, ".tflite": _list_model}.get(path.suffix.lower())
        if lister is None or any(part.startswith(".") for part in relative.parts):
            continue
        for entry in lister(path, relative.with_suffix("").as_posix()):
            if listed.setdefault(entry.id, entry) is not entry:
                raise InputError(f"{path}: two cases have the id {entry.id}; give one another `name`")
    if not listed:
        raise InputError(f"{folder}: there are no case files (*.toml) or models (*.tflite) in it")
    return list(listed.values())


def _list_model(path: Path, name: str) -> Iterator[Listed]:
    """A model that was dropped in. Its input is the .npz file of the same name, if there is one."""
    case_id, arrays = "own/" + re.sub(r"[\s()]+", "_", name), path.with_suffix(".npz")
    yield Listed(case_id, partial(own_case, path, arrays=[arrays] if arrays.exists() else [], case_id=case_id))


def _list_file(path: Path, family: str) -> Iterator[Listed]:
    tables = read_toml(path, FORMAT)
    with naming(path):
        file = keys.parse(tables, _File)
        if not file.case:
            raise InputError("it has no [[case]]")
    total, unmet = 0, set(file.core or ())
    for number, table in enumerate(file.case, 1):
        where, given = f"{path}: case {table.get('name', number)!r}", file.defaults | table
        with naming(where):
            heading = keys.parse({key: given.pop(key) for key in _Heading.__struct_fields__ if key in given}, _Heading)
            for name, varied in (("grid", heading.grid), ("pairwise", heading.pairwise)):
                if both := [key for key in varied if key in table or (name != "grid" and key in heading.grid)]:
                    raise InputError(f"`{both[0]}` is given both by itself and in `{name}`")
            points = _points(heading, limits.CASES_IN_A_FILE - total)
            total += len(points)
            for point, shown in points:
                name = _name(heading.name, shown)
                build = partial(_build, where, f"{family}/{name}", given | point, heading, family)
                about = family, name, given | point, heading.tags, heading.why, heading.links
                recipe = "" if (given | point).get("kind") == "tensorflow" else repr(about)
                yield Listed(f"{family}/{name}", build, given | point, file.core is None or name in file.core, recipe)
                unmet.discard(name)
    if unmet:
        raise InputError(f"{path}: `core` names {min(unmet)!r}, which is no case of this file")


def _points(heading: _Heading, room: int) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The keys of each case, and those that its id shows: of the `pairwise` ones, the first and any that vary."""
    crossed, sizes = math.prod(map(len, heading.grid.values())), [*map(len, heading.pairwise.values())]
    if crossed * math.prod(sorted(sizes)[-2:]) > room or len(sizes) > limits.PAIRWISE_KEYS:
        raise InputError(
            f"`grid` or `pairwise` takes the file past the limit of {limits.CASES_IN_A_FILE:,} cases, "
            f"or has over {limits.PAIRWISE_KEYS} keys"
        )
    points = []
    for values, indices in itertools.product(itertools.product(*heading.grid.values()), covering(sizes) or [()]):
        point, paired = dict(zip(heading.grid, values, strict=True)), [*zip(heading.pairwise, indices, strict=True)]
        shown = {key: heading.pairwise[key][i] for place, (key, i) in enumerate(paired) if i or not place}
        points.append((point | {key: heading.pairwise[key][i] for key, i in paired}, point | shown))
    return points


def _name(name: str, point: dict[str, Any]) -> str:
    def spelled(value: Any) -> str:
        if isinstance(value, list):
            return "x".join(map(str, value)) or "none"
        return str(value).lower() if isinstance(value, bool) else str(value)

    full = ",".join(filter(None, [name, *(f"{key}={spelled(value)}" for key, value in point.items())]))
    if not _ID_PART.fullmatch(full):
        raise InputError("`name` is needed, and may hold letters, digits and . + = , _ - but no spaces")
    return full


def _build(where: str, case_id: str, given: dict[str, Any], heading: _Heading, family: str) -> Case:
    with naming(where):
        return build_case(case_id, given, tags=(family, *heading.tags), why=heading.why, links=heading.links)
