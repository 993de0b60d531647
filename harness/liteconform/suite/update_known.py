"""Rewrites known/<runtime>.toml to agree with a run, keeping its comments and whatever still holds."""

import hashlib
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import tomlkit
from packaging.version import Version
from tomlkit.items import AoT, Table

from liteconform.errors import HarnessError, InputError
from liteconform.judging.known.entries import FORMAT, Deviation, evidence, parse_known, parse_version, read_known
from liteconform.judging.verdict import parts
from liteconform.operators.registry import quirk_texts
from liteconform.results import Judgement, Problem, Result, Run, RuntimeInfo, Settings, Status
from liteconform.runtimes.catalog import adapter_named
from liteconform.support.files import update_atomically

_GROSS = 0.05
"""The error, as a share of the largest expected magnitude, past which a fault is no matter of precision."""
_Proof: TypeAlias = tuple[tuple[str, Any], ...]
"""The keys of an entry that say what happens."""


def update_known(folder: Path, run: Run) -> list[str]:
    """Returns a line for each change."""
    changes: list[str] = []
    operators = {case.id: case.properties.get("operator") for case in run.cases}
    groups = defaultdict(list)
    for runtime in (each for each in run.runtimes if parse_version(each.version)):
        groups[runtime.name, runtime.version, runtime.is_arm].append(runtime)
    for (name, version, is_arm), runtimes in groups.items():
        path, entries = folder / f"{name}.toml", {entry.id: entry for entry in read_known(folder, name)}
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else f"format = {FORMAT}\n")
        if not isinstance(document.get("deviation"), AoT):  # absent, or written as an inline array
            listed = document.unwrap().get("deviation", [])
            document.pop("deviation", None)
            document.append("deviation", AoT([_table(keys) for keys in listed]))
        tables = document["deviation"]
        results = [result for result in run.results if any(runtime.made(result) for runtime in runtimes)]
        unmatched = {each.id for each in run.unmatched if any(runtime.made(each) for runtime in runtimes)}
        made = [*_revise(tables, entries, runtimes[0], results, unmatched)]
        for settings, new in _new_faults(results, operators):
            made += _add_drafts(tables, name, version, settings, is_arm, new)
        if made:
            text = tomlkit.dumps(document)
            _require_readable(text, path, name)
            update_atomically(path, text.encode())
        changes += [f"{path}: {change}" for change in made]
    return changes


def record_ranges(folder: Path, runtime: str, keys: Mapping[str, Mapping[str, Any]]) -> None:
    """Set these keys of the entries with these ids."""
    path = folder / f"{runtime}.toml"
    document = tomlkit.parse(path.read_text("utf-8-sig"))
    tables: Any = document["deviation"]
    for table in tables:
        table.update(keys.get(table["id"], {}))
    text = tomlkit.dumps(document)
    _require_readable(text, path, runtime)
    update_atomically(path, text.encode())


def _require_readable(text: str, path: Path, runtime: str) -> None:
    try:
        parse_known({"deviation": tomllib.loads(text).get("deviation", [])}, path, runtime)
    except (InputError, tomllib.TOMLDecodeError) as error:
        raise HarnessError(f"{path} was left as it is, since the update wouldn't have been valid: {error}") from error


def _revise(
    tables: Any, entries: dict[str, Deviation], runtime: RuntimeInfo, results: list[Result], unmatched: set[str]
) -> Iterator[str]:
    version = runtime.version
    for table in list(tables):
        entry = entries[table["id"]]
        if not entry.is_sure_on(runtime):  # how far back it goes is for `ranges` to measure
            continue
        shows = any(entry.id in result.known for result in results if result.status == Status.KNOWN)
        passing = list({r.case: None for r in results if entry.id in r.known and r.status != Status.KNOWN})
        gone = entry.id in unmatched and not shows and not entry.memory_unsafe
        older = [each for each in entry.versions if Version(each) < Version(version)]
        if not (passing or gone):
            if shows and not entry.confirmed_on(version):
                table["versions"].append(version)
                yield f"{entry.id}: confirmed on {version}"
            continue
        if older:  # it still holds for those, as it stands
            successor = table.unwrap() | {"id": f"{entry.id}-{version}", "versions": [version]}
            table["versions"], table["fixed_in"] = older, version
            yield f"{entry.id}: ends before {version}"
            if gone:
                continue
            tables.append(table := _table(successor))
        elif gone:
            tables.remove(table)
            heirs = [other for other in tables if other.get("same_as") == entry.id]
            for other in heirs:
                other["same_as"] = heirs[0]["id"]
            if heirs:  # the first stands for their cause
                del heirs[0]["same_as"]
            yield f"{entry.id}: removed, since it no longer shows"
            continue
        unless = table.unwrap().get("unless", [])
        table.pop("unless", None)
        table["unless"] = _inline([*(unless if isinstance(unless, list) else [unless]), {"case": passing}])
        yield f"{table['id']}: no longer covers {len(passing)} case(s) that pass"


def _new_faults(
    results: list[Result], operators: Mapping[str, object]
) -> Iterator[tuple[Settings, dict[_Proof, list[str]]]]:
    """By settings, the cases of each new fault. One that shows with the defaults is taken to hold for any settings."""
    by_settings: dict[tuple[Any, ...], dict[_Proof, list[str]]] = defaultdict(lambda: defaultdict(list))
    for result in sorted(results, key=lambda result: len(_own_settings(result))):
        for proof in [each for part in parts(result) for each in _proofs(part)] if result.status == Status.NEW else ():
            proof += (("operator", operators[result.case]),) if operators[result.case] else ()
            own = by_settings[_own_settings(result)]
            if result.case not in (*by_settings[()].get(proof, ()), *own.get(proof, ())):
                own[proof].append(result.case)
    return ((dict(settings), cases) for settings, cases in by_settings.items())


def _own_settings(result: Result) -> tuple[tuple[str, int | str], ...]:
    """Not where it ran."""
    return tuple(item for item in result.settings.items() if item[0] in adapter_named(result.runtime).valid_settings)


def _add_drafts(
    tables: Any, name: str, version: str, settings: Settings, is_arm: bool, cases: dict[_Proof, list[str]]
) -> Iterator[str]:
    """A draft names its cases one by one, so that it covers no more than was seen."""
    for proof, ids in cases.items():
        keys = dict(proof)
        digest = hashlib.sha256(repr((proof, ids, version, settings, is_arm)).encode()).hexdigest()[:6]
        draft = {
            "id": f"{name}-{keys.get('quirk', keys['verdict'])}-{digest}",
            "title": _title(keys),
            "component": adapter_named(name).converter or name,
            **({"operator": keys["operator"]} if "operator" in keys else {}),
            "versions": [version],
            **({"settings": settings} if settings else {}),
            **({"cpu": {"asimd": True}} if is_arm else {}),
            "when": {"case": ids},
        }
        if all(table["id"] != draft["id"] for table in tables):
            tables.append(table := _table(draft | keys))
            yield f"{table['id']}: added for {len(ids)} case(s); confirm it with bare calls, then word its title"


def _title(keys: dict[str, Any]) -> str:
    if "quirk" in keys:
        return f"Behaves as if {quirk_texts()[keys['quirk']]}"[:100]
    return str(keys.get("message", "Wrong, then fails" if "memory_unsafe" in keys else "Wrong values"))[:100]


def _proofs(result: Judgement) -> list[_Proof]:
    verdict = ("verdict", result.verdict.value)
    if result.problems and result.failure:
        return [(verdict, ("memory_unsafe", True))]
    if result.failure:
        # The first line, from after any time stamp, up to anything that changes from run to run.
        line = re.sub(r"^\[[\d:]+\] *", "", result.failure.message.strip().splitlines()[0])
        return [
            (
                verdict,
                ("stage", result.failure.stage),
                ("message", re.split(r"0x[0-9a-f]{6}|__\d+| \[\.\.\.\]", line)[0][:200]),
            )
        ]
    if result.diagnosis and result.diagnosis.quirks:
        return [(verdict, ("quirk", quirk)) for quirk in result.diagnosis.quirks]
    if len(result.problems) == 1 and result.problems[0].share is not None:
        return [(verdict, *_bounds(result.problems[0]))]
    return [(verdict, ("message", evidence(result)))]


def _bounds(problem: Problem) -> _Proof:
    """Draft bounds a fifth over what was measured. A gross fault gets a floor too, so that it hides no slight one."""

    def times(factor: float, size: float) -> float:
        return float(f"{factor * size:.2g}")

    share = times(1.2, problem.share or 1)
    spread = [("share", (("max", share),))] if share < 1 else []
    if problem.error is None:
        return ("error", (("min", math.inf),)), *spread
    name, size = ("steps", problem.steps) if problem.steps else ("error", problem.error)
    floor = [("min", times(0.5, size))] if problem.error > _GROSS else []
    return (name, (*floor, ("max", times(1.2, size)))), *spread


def _table(keys: dict[str, Any]) -> Table:
    table = tomlkit.table()
    table.update({key: _inline(value) for key, value in keys.items()})
    return table


def _inline(value: Any) -> Any:
    if isinstance(value, dict | tuple):  # a proof holds a table as pairs, so that it can be a key
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in dict(value).items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(len(value) > 2)
    return value
