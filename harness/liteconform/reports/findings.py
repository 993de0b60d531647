"""From results to distinct faults: by known deviation, else by diagnosis, else by stage and message."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

from liteconform.judging.symptoms import normalised, telling
from liteconform.operators.registry import entry_of, quirk_texts
from liteconform.reports.columns import columns, is_own_model, is_search
from liteconform.reports.scores import FAULTS, Grade, grade
from liteconform.reports.text import label, plural, printable
from liteconform.results import CaseInfo, Culprit, KnownInfo, Result, Run, Status, Verdict

_TITLE_CHARS = 160
_AS_IF = "Behaves as if"
_HAPPENS = {"wrong": "goes wrong", "refused": "is refused", "crash": "crashes", "timeout": "takes too long"}


@dataclass(frozen=True)
class Cause:
    key: Hashable
    title: str
    known: KnownInfo | None = None
    culprit: Culprit | None = None
    """In a user's model, the operator that has it. Its verdict may differ from the whole model's."""


@dataclass(frozen=True)
class Finding:
    cause: Cause
    results: list[Result]
    example: Result
    """The smallest case that shows it, with as few other faults as can be."""
    ids: tuple[str, ...]
    """What links call it, the same from run to run: a known deviation's id for each runtime, or else its symptom's."""
    former_ids: tuple[str, ...]
    """What they called it before it was on record."""
    entries: tuple[KnownInfo, ...]
    """The known deviation of each runtime that has it. They share a cause, but not their releases."""
    verdicts: list[Verdict]
    """The worst first."""
    operator: str
    """The title of the operator that all its cases are of, if there is one."""

    @property
    def affected(self) -> dict[str, int]:
        return Counter(label(result.runtime, result.version, result.settings) for result in self.results)


class Causes:
    """Names what lies behind a result that isn't right."""

    def __init__(self, deviations: Iterable[KnownInfo]) -> None:
        self._known = {(known.runtime, known.id): known for known in deviations}

    def __call__(self, result: Result) -> list[Cause]:
        return self._named(result, result.known if result.status == Status.KNOWN else ()) or as_seen(result)

    def of_operators(self, result: Result) -> list[Cause]:
        """Return a cause for each faulty operator of a user's model."""
        found: list[Cause] = []
        for each in (culprit for culprit in result.culprits if culprit.verdict):
            key = result.runtime, each.operator, each.verdict
            title = f"{each.operator} {_HAPPENS.get(str(each.verdict), 'gets no answer')}"
            found += (replace(cause, culprit=each) for cause in self._named(result, each.known) or [Cause(key, title)])
        return [*{cause.key: cause for cause in reversed(found)}.values()][::-1]

    def _named(self, result: Result, names: Iterable[str]) -> list[Cause]:
        # Runtimes that share code, as TFLite and LiteRT do, each have an entry for the one fault.
        entries = (self._known[key] for name in names if (key := (result.runtime, name)) in self._known)
        return [Cause((known.title, known.component, known.cause), known.title, known) for known in entries]


def as_seen(result: Result) -> list[Cause]:
    """By what the runtime did, whatever is on record."""
    return [Cause((result.runtime, key), _shortened(title)) for key, title in _complaints(result)]


def symptoms(result: Result) -> list[str]:
    """What went wrong, less whatever is particular to one case."""
    return [key for key, _ in _complaints(result)]


def title_of(causes: Iterable[Cause]) -> str:
    return "; ".join(cause.title for cause in causes).replace(f"; {_AS_IF}", ", and")


def _complaints(result: Result) -> list[tuple[str, str]]:
    """Each as what tells it from another, and in words."""
    if not result.problems:
        failure = result.failure
        stage = f" at {failure.stage}" if failure and failure.stage else ""
        said = result.verdict.capitalize() + stage + (f": {failure.message}" if failure else "")
        return [(normalised(said), said)]
    if any(culprit.part == "backbone" for culprit in result.culprits):
        return [(each.operator, f"{each.operator} goes wrong") for each in result.culprits]
    if result.diagnosis and (quirks := result.diagnosis.quirks):
        return [(name, f"{_AS_IF} {quirk_texts()[name]}" if name in quirk_texts() else name) for name in quirks]
    problem = telling(result.problems)
    title = f"{'Wrong' if result.status == Status.KNOWN else 'Unexplained'}, as in: {problem.what_in_words}"
    return [(problem.rule, "A malformed model gets an answer" if problem.kind == "accepted" else title)]


def _shortened(title: str) -> str:
    line = " ".join(title.split())
    return line if len(line) <= _TITLE_CHARS else f"{line[: _TITLE_CHARS - 1]}…"


def findings(run: Run, among: Iterable[Result] | None = None) -> list[Finding]:
    """Those that nobody has recorded first; then the silent ones; then by how many cases they touch."""
    cases, causes_of = {case.id: case for case in run.cases}, Causes(run.deviations)
    grades = (*FAULTS, Grade.DECLINED) if is_own_model(run) or is_search(run) else FAULTS
    faulty = [result for result in run.results if grade(result, cases[result.case].expect) in grades]
    # A deviation starts at the version that it was recorded on. An older one that fails in the same way has it too.
    recorded = {(r.runtime, r.case, *symptoms(r)): causes_of(r) for r in faulty if r.status == Status.KNOWN}
    groups: dict[Hashable, list[tuple[list[Cause], Cause, Result]]] = defaultdict(list)
    for result in faulty if among is None else (r for r in among if grade(r, cases[r.case].expect) in grades):
        causes = causes_of(result)
        if result.status == Status.NEW:
            causes = recorded.get((result.runtime, result.case, *symptoms(result)), causes)
        if is_own_model(run):
            causes = causes_of.of_operators(result) or causes
        if is_search(run):  # which has told its findings apart already
            causes = [Cause((result.runtime, result.case), title_of(causes), causes[0].known)]
        for cause in causes:
            groups[cause.key, not cause.known and str(cases[result.case].properties.get("operator"))].append(
                (causes, cause, result)
            )
    found = []
    for group in groups.values():
        _, cause, example = min(group, key=lambda g: (len(g[0]), not g[2].ok, _size(cases[g[2].case])))
        ids = dict.fromkeys(_id_of(each, cases[result.case]) for _, each, result in group)
        alone = (result for causes, _, result in group if cause.known and len(causes) == 1)
        former = dict.fromkeys(_id_of(each, cases[result.case]) for result in alone for each in as_seen(result))
        entries = dict.fromkeys(each.known for _, each, _ in group if each.known)
        seen = {(each.culprit and each.culprit.verdict) or result.verdict for _, each, result in group}
        results, verdicts = [result for _, _, result in group], sorted(seen, key=_severity)
        found.append(
            Finding(cause, results, example, (*ids,), (*former,), (*entries,), verdicts, _operator(results, cases))
        )
    return sorted(found, key=lambda f: (bool(f.cause.known), _severity(f.verdicts[0]), -len(f.results)))


def _operator(results: Iterable[Result], cases: Mapping[str, CaseInfo]) -> str:
    first, *others = {entry_of(cases[result.case].properties) for result in results if not result.culprits} or {None}
    return first.title if first and not others else ""


def _id_of(cause: Cause, case: CaseInfo) -> str:
    if known := cause.known:
        return known.id if known.id.startswith(f"{known.runtime}-") else f"{known.runtime}:{known.id}"
    return "new-" + hashlib.sha256(ascii((cause.key, case.properties.get("operator"))).encode()).hexdigest()[:10]


def _severity(verdict: Verdict) -> int:
    return list(Grade).index(Grade(verdict))


def _size(case: CaseInfo) -> tuple[bool, int]:
    entry = entry_of(case.properties)
    return bool(case.properties.get("whole_model")), entry.size(case.properties) if entry else 0


def checks_no_values(result: Result) -> bool:
    """Whether a wrong answer is known on evidence that other wrong values would give too."""
    explained = result.values_right or (result.diagnosis and result.diagnosis.quirks)
    answered = any(problem.kind != "accepted" for problem in result.problems)
    return result.status == Status.KNOWN and result.verdict == Verdict.WRONG and answered and not explained


def unchecked_lines(run: Run, by_name: bool) -> list[str]:
    """What a green run doesn't vouch for."""

    def named(names: Iterable[str]) -> str:
        each = [*dict.fromkeys(names)]
        return ", ".join(each) if by_name or len(each) <= 2 else f"{len(each)} known deviations"

    lines = []
    for column in columns(run):
        if blind := [result for result in column.results.values() if checks_no_values(result)]:
            which = named(name for result in blind for name in result.known)
            lines.append(
                f"{column.label}: a further wrong value could go unnoticed on {plural(len(blind), 'case')} whose "
                f"answer is already on record as wrong ({which})."
            )
        if older := [result for result in column.results.values() if result.unmeasured]:
            which = named(name for result in older for name in result.unmeasured)
            lines.append(
                f"{column.label}: {plural(len(older), 'case')} failed in a way that is on record only for later "
                f"releases ({which})."
            )
    return [*map(printable, lines)]
