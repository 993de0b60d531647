"""Holds a model's outputs to those of the original on default LiteRT."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from liteconform.deploy.gate.readers import KINDS, detections, reader_for
from liteconform.deploy.gate.rows import Reader
from liteconform.errors import HarnessError, InputError
from liteconform.judging.ends import distance
from liteconform.judging.engine import Engine
from liteconform.judging.expected import on_litert
from liteconform.judging.litert import Probe
from liteconform.judging.trace import has_state
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case, Outcome
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.pairs import paired
from liteconform.results import CONFIDENT, Agreement, Match, Move

_AT_A_TIME = 8
"""Inputs, so that memory doesn't grow with their number."""


@dataclass(frozen=True)
class Gate:
    engine: Engine
    original: Case
    above: float | None = None
    """Without it, detections are compared at CONFIDENT, and nothing fails."""
    names: Sequence[str] = ()
    """Of the inputs."""
    labels: Sequence[str] = ()
    saved: bytes | None = None
    """The original's .postprocess.json, if it was cut."""

    def __post_init__(self) -> None:
        if self.above is not None and not 0 < self.above <= 1:
            raise InputError(f"the score to agree above must be over 0 and at most 1, not {self.above}")
        if self.above is not None and self.reader is None:
            raise InputError(f"{self.original.id}: --agree-above needs detections, so a model that ends in {KINDS}")

    @property
    def score(self) -> float:
        return self.above or CONFIDENT

    @cached_property
    def reader(self) -> Reader | None:
        return self.reader_of(self.original, self.saved)

    def reader_of(self, case: Case, saved: bytes | None = None) -> Reader | None:
        return reader_for(
            case, on_litert(case.only(next(_batches(case))), self.engine.kernel_sets), saved, self.score / 4
        )

    def compare(self, run: Probe | Outcome, copy: Case | None = None, saved: bytes | None = None) -> Agreement | None:
        """None unless every input gets an answer. `run` runs the original or the `copy`, or is what came of that.

        `saved` is the copy's .postprocess.json, if it was cut.
        """
        case, matches, moves = copy or self.original, list[Match](), list[Move]()
        reader = self.reader_of(copy, saved or self.saved) if copy and self.reader else self.reader
        if self.reader and not reader:
            raise HarnessError("the copy's detections can't be read as the original's are")
        for indices in _batches(case):
            ours, theirs = self.original.only(indices), case.only(indices)
            outcome = Outcome(run.outputs[indices.start : indices.stop]) if isinstance(run, Outcome) else run(theirs)
            if len(outcome.outputs) < len(indices) or unanswered(theirs, outcome):
                return None
            wanted = on_litert(ours, self.engine.kernel_sets)
            if not (self.reader and reader):
                moves += _moves(ours, wanted, theirs, outcome.outputs, indices)
                continue
            found = self._paired(ours, wanted, reader, theirs, outcome.outputs)
            disputed = self._disputed(ours, wanted) if any(m.kind in ("missing", "extra") for m in found) else []
            matches += (
                replace(m, input=indices[m.input], name=self._label(m), disputed=any(_is_about(m, d) for d in disputed))
                for m in found
            )
        worst = {move.tensor: move for move in sorted(moves, key=lambda move: move.value)}
        return Agreement(
            above=self.score,
            gated=self.above is not None,
            reading=self.reader.reading if self.reader else "",
            inputs=tuple(self.names or (f"input {index}" for index in range(len(case.inputs)))),
            matches=tuple(matches),
            moves=tuple(worst[name] for name in dict.fromkeys(move.tensor for move in moves)),
        )

    def _paired(
        self,
        ours: Case,
        wanted: Sequence[Sequence[Array]],
        reader: Reader,
        theirs: Case,
        given: Sequence[Sequence[Array]],
    ) -> list[Match]:
        assert self.reader
        return [
            match
            for i, (old, new) in enumerate(zip(wanted, given, strict=True))
            for match in paired(
                detections(self.reader, ours, i, old), detections(reader, theirs, i, new), self.score, i
            )
        ]

    def _disputed(self, case: Case, wanted: Sequence[Sequence[Array]]) -> list[Match]:
        """The detections that LiteRT's other kernel sets lose or gain."""
        assert self.reader
        outcomes = (run(case) for run in self.engine.kernel_sets[1:])
        found = (self._paired(case, wanted, self.reader, case, each.outputs) for each in outcomes if not each.failure)
        return [match for matches in found for match in matches if match.kind in ("missing", "extra")]

    def _label(self, match: Match) -> str:
        return self.labels[match.label] if 0 <= match.label < len(self.labels) else ""


def _batches(case: Case) -> Iterator[range]:
    count = len(case.inputs)
    step = count if has_state(case.graph) else _AT_A_TIME
    return (range(start, min(start + step, count)) for start in range(0, count, step))


def _is_about(match: Match, other: Match) -> bool:
    """Whether both lose, or both gain, the same object."""
    if (match.input, match.kind) != (other.input, other.kind):
        return False
    rows = (np.array([[m.label, 1, *((m.actual if m.kind == "extra" else m.expected) or ())]]) for m in (match, other))
    return len(paired(next(rows), next(rows), 1, 0)) == 1


def _moves(
    ours: Case, wanted: Sequence[Sequence[Array]], theirs: Case, given: Sequence[Sequence[Array]], indices: range
) -> Iterator[Move]:
    """An output of another shape or kind has no distance, and is for the verdict to tell of."""
    for index, old, new in zip(indices, wanted, given, strict=True):
        for tensor, copied, a, b in zip(ours.graph.outputs, theirs.graph.outputs, old, new, strict=False):
            if a.shape == b.shape and a.size and {a.dtype.kind, b.dtype.kind} <= {*"fiub"}:
                right = tensor.real(a)
                low, high = (float(end(np.nan_to_num(right))) for end in (np.min, np.max))
                yield Move(tensor.label, index, distance(right, copied.real(b)).max, low, high)
