"""Finds the releases at which a runtime's outcome on one case changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from liteconform.judging.symptoms import symptom
from liteconform.results import Result, Status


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
