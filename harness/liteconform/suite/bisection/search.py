"""Finds the releases at which a runtime's outcome on one case changes, saying how each release went."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from liteconform.errors import InputError
from liteconform.judging.engine import Engine
from liteconform.judging.known.status import as_expected
from liteconform.judging.symptoms import symptom
from liteconform.model.case import Case
from liteconform.operators.describe import describe
from liteconform.reports.text import printable, summary
from liteconform.results import Result, Status
from liteconform.runtimes.releases import versions_between
from liteconform.runtimes.spec import RuntimeSpec

_SUMMARY_CHARS = 200


@dataclass(frozen=True)
class Change:
    before: str
    after: str
    between: tuple[str, ...]
    """The releases between the two, none of which has an outcome."""

    @property
    def middle(self) -> list[str]:
        """The release that halves the gap, unless there is no gap."""
        return [self.between[len(self.between) // 2]] if self.between else []


def changes_among(releases: Sequence[str], outcomes: Mapping[str, object]) -> list[Change]:
    """Return each place where a release has another outcome than the last one before it that has any."""
    tried = [index for index, release in enumerate(releases) if release in outcomes]
    return [
        Change(releases[old], releases[new], tuple(releases[old + 1 : new]))
        for old, new in pairwise(tried)
        if outcomes[releases[old]] != outcomes[releases[new]]
    ]


class Bisection:
    """Like any bisection, it can miss a change that is undone before the next release that it tries."""

    def __init__(self, versions: Sequence[str], judge: Callable[[str], Result]) -> None:
        """`versions` run from the oldest to the newest."""
        self._versions, self._judge = versions, judge
        self._symptoms: dict[str, str] = {}
        self.results: dict[str, Result] = {}
        self.usable = list(versions)
        """Those that aren't known to be unusable."""

    def changes(self, from_oldest: bool) -> list[Change]:
        """Find the changes. Unless `from_oldest`, go back only until a release has another outcome than the newest."""
        while wanted := self._wanted(from_oldest):
            result = self.results[wanted[0]] = self._judge(wanted[0])
            if result.status == Status.NOT_JUDGED:
                self.usable.remove(wanted[0])
            else:
                self._symptoms[wanted[0]] = symptom(result)
        return changes_among(self._versions, self._symptoms)

    def _wanted(self, from_oldest: bool) -> list[str]:
        """Return the releases that are still worth trying, with the next one first."""
        if not self._symptoms:
            return self.usable[-1:]
        if changes := changes_among(self.usable, self._symptoms):
            return [release for change in changes for release in change.middle]
        older = self.usable[: min(map(self.usable.index, self._symptoms))]
        # The steps back grow, since the oldest releases are the likeliest not to install, and to be slow about it.
        return older if from_oldest else older[-(2 ** (len(self._symptoms) - 1)) :]


def bisect(
    case: Case,
    spec: RuntimeSpec,
    oldest: str,
    newest: str,
    converter: bool,
    make_engine: Callable[[], Engine],
    tell: Callable[[str], None],
) -> list[Change] | None:
    """Returns None if too few releases could be tried."""
    package, name = _what_varies(spec, converter)
    tell(f"Listing the releases of {package}")
    versions = versions_between(package, oldest, newest)

    def judge(version: str) -> Result:
        with make_engine() as engine:  # one at a time, so that their workers don't pile up
            result = engine.judge(
                case, spec.with_settings({"converter": version}) if converter else replace(spec, version=version)
            )
        tell(printable(f"{name} {version}: {'skipped' if result.status == Status.NOT_JUDGED else result.verdict}"))
        if result.problems or result.failure:
            tell(f"  {summary(result)[:_SUMMARY_CHARS]}")
        if result.repeated:
            tell(f"  {result.notes[-1]}")
        return result

    search = Bisection(versions, judge)
    changes = search.changes(from_oldest=bool(oldest))
    results, usable = search.results, search.usable
    if skipped := [version for version in versions if version not in usable]:
        tell(f"\nSkipped, since they wouldn't install, import or take our calls: {', '.join(skipped)}")
    tell("")
    if len(usable) < 2:
        tell(f"No answer: fewer than two of these releases of {name} could be tried.")
        return None
    if not changes:
        verdict = results[usable[-1]].verdict
        tell(f"No change: {name} {usable[0]} and {usable[-1]} both give {verdict}, in the same way.")
        return []

    def is_fine(version: str) -> bool:
        return as_expected(results[version].verdict, describe(case).expect)

    # Last comes the latest change between right and not, which is what people ask about.
    for change in sorted(changes, key=lambda change: is_fine(change.before) != is_fine(change.after)):
        kind = {(False, True): "Fixed", (True, False): "Broken"}.get((is_fine(change.before), is_fine(change.after)))
        tell(_sentence(kind or "Changed", name, change, results[change.before], results[change.after]))
    return changes


def _what_varies(spec: RuntimeSpec, converter: bool) -> tuple[str, str]:
    """The package, and what to call it."""
    adapter = spec.adapter
    if spec.python or spec.ssh or not adapter.packages:
        raise InputError(f"{spec} isn't installed by liteconform, so there are no releases to choose among")
    if converter and not adapter.converter:
        raise InputError(f"{spec.name} has no separate converter; drop --converter")
    if spec.converter if converter else spec.version:
        raise InputError(f"{spec} fixes the version that is to vary; use --from and --to")
    return (adapter.converter, adapter.converter) if converter else (adapter.packages[0], spec.name)


def _sentence(kind: str, name: str, change: Change, before: Result, after: Result) -> str:
    gap = f" ({', '.join(change.between)} in between couldn't be tried)" * bool(change.between)
    otherwise = " in another way" * (before.verdict == after.verdict)
    return (
        f"{kind} between {name} {change.before} ({before.verdict}) and {change.after} ({after.verdict}{otherwise}){gap}"
    )
