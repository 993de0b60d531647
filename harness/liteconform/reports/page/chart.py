"""The geometry of a runtime's trend. Runs are evenly spaced, and the scale is always 0 to 100%."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from liteconform.reports.history import Point, by_series

_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 346, 30, 130
_LETTER = 6.2
"""About how wide one is, in a version's label."""


@dataclass(frozen=True)
class Dot:
    point: Point
    x: float
    is_release: bool
    """Whether the version differs from the last one that was judged."""

    @property
    def day(self) -> str:
        return f"{datetime.fromtimestamp(self.point.time, UTC):%Y-%m-%d}"

    def y(self, measure: str) -> float | None:
        """Return the height of the share that is "right" or "wrong", or that is right among the "detection" cases."""
        score = self.point.detection if measure == "detection" else self.point.score
        if not score:
            return None
        share = (score.wrong if measure == "wrong" else score.right) / score.counted
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)


@dataclass(frozen=True)
class Chart:
    series: str
    dots: list[Dot]

    def line(self, measure: str) -> str:
        """An SVG path, with a gap where the runtime was unavailable."""
        stretches = (dots for drawn, dots in itertools.groupby(self.dots, lambda d: d.y(measure) is not None) if drawn)
        return "".join("M" + "L".join(f"{dot.x},{dot.y(measure)}" for dot in dots) for dots in stretches)

    @property
    def first_version(self) -> str:
        return next((dot.point.version for dot in self.dots if dot.point.score), "")

    @property
    def labelled(self) -> list[Dot]:
        """The releases that there is room to name beside the first version, the newest first."""
        kept, edge, taken = [], float("inf"), _LETTER * len(self.first_version) + 8
        for dot in reversed(self.dots):
            width = _LETTER * len(dot.point.version)
            if dot.is_release and taken + width <= self.anchor(dot) < edge:
                kept.append(dot)
                edge = dot.x - width - 8
        return kept

    def anchor(self, dot: Dot) -> float:
        """Where a release's label ends."""
        return max(dot.x + 4, _LETTER * len(dot.point.version))

    @property
    def milestones(self) -> list[Dot]:
        """The runs that differ from the one before."""
        return [next(dots) for _, dots in itertools.groupby(self.dots, lambda d: replace(d.point, time=0))]


def charts(points: Iterable[Point], wanted: Sequence[str]) -> list[Chart]:
    found, every = [], by_series(points)
    for series in dict.fromkeys(name for name in wanted if name in every):
        dots, version, last = [], None, len(every[series]) - 1
        for index, point in enumerate(every[series]):
            x = _LEFT + (_RIGHT - _LEFT) * (index / last if last else 0.5)
            dots.append(Dot(point, round(x, 1), bool(point.score) and version not in (None, point.version)))
            version = point.version if point.score else version
        found.append(Chart(series, dots))
    return found
