"""A search's findings as results, each with its reproducer."""

import hashlib
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from liteconform.model.case import Case
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.registry import builder_of
from liteconform.results import Result, RuntimeInfo, Sighting
from liteconform.suite.explore.search import Discovery


@dataclass(frozen=True)
class Reportable:
    """A discovery, with the case and the result that stand for it in the reports."""

    finding: Discovery
    case: Case
    result: Result


def rows(
    findings: list[Discovery], runtime: RuntimeInfo, seed: int, out: Path | None, options: Sequence[str]
) -> Iterator[Reportable]:
    """New faults first. `options` name the runtime and the known deviations, for the command that shows one again."""
    for finding in sorted(findings, key=lambda finding: bool(finding.first.fault.known)):
        hit, name = finding.smallest, _name(finding)
        folder = f"findings/{name}"
        rerun = ["run", "--suite", str(out / folder), "-k", f"scene/{name}"] if out else ["explore", f"--seed={seed}"]
        notes = {
            "Flaky: it didn't show again in a fresh process.": finding.flaky,
            "The search ended before it was confirmed.": not finding.confirmed,
            "There wasn't time to shrink it fully.": finding.confirmed and not (finding.shrunk or finding.flaky),
        }
        judgement = structs.replace(hit.judgement, notes=tuple(note for note, holds in notes.items() if holds))
        result = Result(
            **structs.asdict(judgement),
            case=f"explore/{name}",
            runtime=runtime.name,
            version=runtime.version,
            settings=runtime.settings,
            status=hit.status,
            known=hit.known,
            rerun=shlex.join(["liteconform", *rerun, *options]),
            sighting=Sighting(finding.models, finding.flaky, folder if out else ""),
        )
        yield Reportable(finding, replace(hit.candidate.case, id=result.case, tags=("explore",)), result)


def _name(finding: Discovery) -> str:
    """The same from run to run, as far as the fault is."""
    fault, judgement = finding.first.fault, finding.smallest.judgement
    if fault.known:
        return re.sub(r"[^\w-]+", "-", fault.known)
    if fault.quirk:
        entry = builder_of(finding.smallest.candidate.keys)
        kind = f"{entry.kinds[0]}-" if isinstance(entry, Builtin) else ""  # these share the names of their quirks
        return re.sub(r"[^\w=-]+", "-", f"new-{kind}{fault.quirk}")
    needs = sorted(finding.smallest.candidate.traits)
    return f"new-{judgement.verdict}-{hashlib.sha256(repr((fault.symptom, needs)).encode()).hexdigest()[:6]}"
