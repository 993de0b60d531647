"""Finds the releases at which a runtime's outcome on one case changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from liteconform.judging.symptoms import symptom
from liteconform.results import Result, Status


@dataclass(frozen=True)
class Change:
    before: str
    after: str
    skipped: tuple[str, ...]
    """The releases between the two, none of which could be tried."""


class Bisection:
    """Like any bisection, it can miss a change that is undone before the next release that it tries."""

    def __init__(self, versions: Sequence[str], judge: Callable[[str], Result]) -> None:
        """`versions` run from the oldest to the newest."""
        self._versions, self._judge = list(versions), judge
        self.results: dict[str, Result] = {}

    @property
    def usable(self) -> list[str]:
        """Those that aren't known to be unusable."""
        return [v for v in self._versions if v not in self.results or self.results[v].status != Status.NOT_JUDGED]

    def changes(self, from_oldest: bool) -> list[Change]:
        """Unless `from_oldest`, it goes back only until it meets another outcome than the newest's."""
        newest = self._pick(lambda: self.usable[-1:])
        if newest is None:
            return []
        if from_oldest:
            return self._between(self._pick(lambda: self.usable[:1]) or newest, newest)
        # In growing steps, since the oldest releases are the likeliest not to install, and to be slow about it.
        reached, step = newest, 1
        while older := self._pick(lambda: self._before(reached)[-step:][:1]):  # noqa: B023
            if self._differ(older, reached):
                return self._between(older, reached)
            reached, step = older, step * 2
        return []

    def _between(self, old: str, new: str) -> list[Change]:
        if not self._differ(old, new):
            return []

        def middle() -> list[str]:
            inside = self._before(new)[self.usable.index(old) + 1 :]
            return inside[len(inside) // 2 :][:1]

        if found := self._pick(middle):
            return self._between(old, found) + self._between(found, new)
        return [Change(old, new, tuple(self._versions[self._versions.index(old) + 1 : self._versions.index(new)]))]

    def _before(self, version: str) -> list[str]:
        return self.usable[: self.usable.index(version)]

    def _pick(self, choose: Callable[[], list[str]]) -> str | None:
        """Choose again for as long as the choice turns out to be unusable."""
        while chosen := choose():
            if chosen[0] not in self.results:
                self.results[chosen[0]] = self._judge(chosen[0])
            if chosen[0] in self.usable:
                return chosen[0]
        return None

    def _differ(self, one: str, other: str) -> bool:
        return symptom(self.results[one]) != symptom(self.results[other])
