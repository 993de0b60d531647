"""Rewrites known/<runtime>.toml to agree with a run, keeping its comments and whatever still holds."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from liteconform.detection.quirks import QUIRKS
from liteconform.files import write_atomically
from liteconform.known.entries import FORMAT, Deviation, evidence, parse_version, read_known
from liteconform.results import Result, Run, RuntimeInfo, Status


def update_known(folder: Path, run: Run) -> list[str]:
    """Returns a line for each change."""
    changes: list[str] = []
    for runtime in run.runtimes:
        results = [result for result in run.results if runtime.made(result)]
        if parse_version(runtime.version) is None:
            continue
        path = folder / f"{runtime.name}.toml"
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else f"format = {FORMAT}\n")
        tables = document.setdefault("deviation", tomlkit.aot())
        entries = {entry.id: entry for entry in read_known(folder, runtime.name)}
        made = [
            *_revise(tables, entries, runtime.version, results, [u.id for u in run.unmatched if runtime.made(u)]),
            *_add_drafts(tables, entries, runtime, results),
        ]
        if made:
            write_atomically(path, tomlkit.dumps(document).encode())
        changes += [f"{path}: {change}" for change in made]
    return changes


def _revise(
    tables: Any, entries: dict[str, Deviation], version: str, results: list[Result], unmatched: list[str]
) -> Iterator[str]:
    for table in list(tables):
        entry = entries[table["id"]]
        mine = [result for result in results if entry.id in result.known]
        passing = [result.case for result in mine if result.status != Status.KNOWN]
        older = [v for v in entry.versions if parse_version(v) < parse_version(version)]  # type: ignore[operator]
        if not passing:
            if mine and not entry.confirmed_on(version):
                table["versions"].append(version)
                yield f"{entry.id}: confirmed on {version}"
            continue
        if older:  # it still holds for those, as it stands
            successor = tomlkit.parse(tomlkit.dumps(table))
            table["versions"], table["fixed_in"] = older, version
            yield f"{entry.id}: ends before {version}"
            if entry.id in unmatched:
                continue
            successor.update(id=f"{entry.id}-{version}", versions=[version])
            tables.append(tomlkit.item(successor.unwrap()))
            table = tables[-1]
        elif entry.id in unmatched:
            tables.remove(table)
            yield f"{entry.id}: removed, since it no longer shows"
            continue
        unless = table.unwrap().get("unless", [])
        table["unless"] = _inline([*(unless if isinstance(unless, list) else [unless]), {"case": passing}])
        yield f"{table['id']}: no longer covers {len(passing)} case(s) that pass"


def _add_drafts(
    tables: Any, entries: dict[str, Deviation], runtime: RuntimeInfo, results: list[Result]
) -> Iterator[str]:
    """A draft names its cases one by one, so that it covers no more than was seen."""
    cases = defaultdict(list)
    for result in results:
        if result.status == Status.NEW:
            for proof in _proofs(result):
                cases[proof].append(result.case)
    for proof, ids in cases.items():
        keys = dict(proof)
        title = (
            f"Behaves as if {QUIRKS[keys['quirk']].text}"
            if "quirk" in keys
            else keys.get("message", "Wrong, then fails")
        )
        digest = hashlib.sha256(repr((proof, ids, runtime.version, runtime.settings)).encode()).hexdigest()[:6]
        table = tomlkit.table()
        table.update(id=f"{runtime.name}-{keys.get('quirk', keys['verdict'])}-{digest}", title=title[:100])
        table.update(component=runtime.converter or runtime.name, versions=[runtime.version])
        if runtime.settings:
            table["settings"] = _inline(runtime.settings)
        table.update(when=_inline({"case": ids}), **keys)
        if table["id"] not in entries:
            tables.append(table)
            yield f"{table['id']}: added for {len(ids)} case(s); confirm it with bare calls, then word its title"


def _proofs(result: Result) -> list[tuple[tuple[str, Any], ...]]:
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
    return [(verdict, ("message", evidence(result)))]


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(len(value) > 2)
    return value
