"""Measures on which releases each known deviation shows, by bisection on its smallest case."""

import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import Any

from packaging.version import Version

from liteconform.errors import InputError, UnavailableError
from liteconform.judging.engine import Engine
from liteconform.judging.known.entries import Deviation, parse_version
from liteconform.judging.known.status import as_expected
from liteconform.model.case import Case
from liteconform.operators.describe import describe
from liteconform.results import Status
from liteconform.runtimes.releases import find_release, versions_between
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes
from liteconform.suite.bisection.search import changes_among

_BACK = timedelta(days=3 * 365)


class Seen(Enum):
    SHOWS = "shows"
    RIGHT = "right"
    OTHER = "fails in another way"


@dataclass(eq=False)
class RangeSearch:
    """For one deviation. Like any bisection, it takes the releases between two that show it to show it too."""

    entry: Deviation
    spec: RuntimeSpec
    cases: Sequence[Case]
    """The smallest first. Once one has shown it, only that."""
    start: str
    """A release on which it was confirmed."""
    seen: dict[str, Seen] = field(default_factory=dict)

    def wanted(self, releases: Sequence[str]) -> list[str]:
        """The next releases to try, if any. `releases` are those that aren't known to be unusable."""
        if self.start not in releases or self.seen.get(self.start, Seen.SHOWS) != Seen.SHOWS:
            return []
        if self.start not in self.seen:
            return [self.start]
        wanted = []
        for side in self._sides(releases):
            if changes := changes_among(side, self.seen):
                wanted += changes[0].middle
            elif side[-1] not in self.seen:
                wanted.append(side[-1])
        return wanted

    def findings(self, releases: Sequence[str], named: Mapping[str, str]) -> dict[str, Any]:
        """As keys of its entry. `named` has each release's version as the runtime itself gives it."""
        if self.seen.get(self.start) != Seen.SHOWS:
            return {}
        found: dict[str, Any] = {"measured_on": self.cases[0].id}
        for side, newer in zip(self._sides(releases), (False, True), strict=True):
            changes = changes_among(side, self.seen)
            last, past = (changes[0].before, changes[0].after) if changes else (side[-1], None)
            if newer and past and Version(named[past]) > max(map(Version, self.entry.versions)):
                found |= {"fixed_in": named[past]} | ({"replaced": True} if self.seen[past] == Seen.OTHER else {})
            elif not (newer or self.entry.since):
                found["since"] = named[last]
                found |= {"came_after": named[past]} if past and self.seen[past] == Seen.RIGHT else {}
        return found

    def _sides(self, releases: Sequence[str]) -> list[Sequence[str]]:
        """From the start outwards, to older and to newer. An end that is on record isn't measured again."""
        place = releases.index(self.start)
        older, newer = releases[place::-1], releases[place:]
        return [older[:1] if self.entry.since else older, newer[:1] if self.entry.fixed_in else newer]


def measure(
    spec: RuntimeSpec,
    entries: Sequence[Deviation],
    cases: Sequence[Case],
    oldest: str,
    make_engine: Callable[[], Engine],
    tell: Callable[[str], None],
) -> Iterator[tuple[Deviation, dict[str, Any]]]:
    """Each entry, with the keys to set. There are none where no case showed it on a release that it names."""
    if spec.version or spec.settings or not spec.adapter.packages:
        raise InputError(f"{spec}: give the bare name of a runtime that pip installs")
    tell(f"Listing the releases of {spec.adapter.packages[0]}")
    releases, named = _releases(spec.adapter.packages[0], oldest), dict[str, str]()
    searches = [_search(entry, spec, cases, releases) for entry in entries]
    while wanted := Counter(release for search in searches for release in search.wanted(releases)):
        ((release, _),) = wanted.most_common(1)
        with make_engine() as engine:  # one at a time, so that their workers don't pile up
            try:
                engine.require(replace(spec, version=release))
                found = {s: _try(engine, s, release, entries) for s in searches if release in s.wanted(releases)}
            except UnavailableError as error:
                tell(f"{spec.name} {release}: skipped, since {str(error).splitlines()[0]}")
                releases.remove(release)
                continue
            reported = engine.info(replace(spec, version=release)).version
        named[release] = reported if parse_version(reported) else release
        tell(f"{spec.name} {release}: {sum(each == Seen.SHOWS for each in found.values())} of {len(found)} show")
        for search, seen in found.items():
            search.seen[release] = seen
    return ((search.entry, search.findings(releases, named)) for search in searches)


def _releases(package: str, oldest: str) -> list[str]:
    """By default, those of the last three years, if the index has dates."""
    releases, start = versions_between(package, oldest), datetime.now(UTC) - _BACK
    if oldest:
        return releases
    first = bisect.bisect(releases, start, key=lambda release: find_release(package, release).uploaded or start)
    return releases[first:] or releases


def _search(entry: Deviation, spec: RuntimeSpec, cases: Sequence[Case], releases: Sequence[str]) -> RangeSearch:
    specs = [spec, *(each for each in parse_runtimes(["all"]) if each.name == spec.name)]
    features = [name for name, has in entry.cpu.items() if has]
    spec = next((each for each in specs if entry.covers_runtime("", each.effective, features)), spec)
    covered = [case for case in cases if entry.covers_case(describe(case).properties)]
    covered.sort(
        key=lambda case: (
            case.id != entry.measured_on,
            not entry.covers_case(describe(case).properties, surely=True),
            len(case.model) + sum(array.nbytes for arrays in case.inputs for array in arrays.values()),
        )
    )
    start = next((each for each in releases if Version(each) >= max(map(Version, entry.versions))), "")
    return RangeSearch(entry, spec, covered, start if covered else "")


def _try(engine: Engine, search: RangeSearch, release: str, entries: Sequence[Deviation]) -> Seen:
    """Other entries' quirks are let in, since an answer may have several."""
    spec, entry = replace(search.spec, version=release), search.entry
    known = [each.as_possible() for each in (entry, *(other for other in entries if other.quirk))]
    for case in search.cases:
        result = engine.judge(case, spec, known)
        if result.status == Status.NOT_JUDGED:
            raise UnavailableError(result.failure.message if result.failure else "it can't be judged")
        if result.status == Status.KNOWN and entry.id in result.known:
            search.cases = [case]
            return Seen.SHOWS
    return Seen.RIGHT if as_expected(result.verdict, describe(case).expect) else Seen.OTHER
