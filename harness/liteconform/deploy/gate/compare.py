"""Holds a model's outputs to those of the original on default LiteRT."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from liteconform.deploy.gate.readers import KINDS, detections, reader_for
from liteconform.deploy.gate.rows import Reader
from liteconform.errors import HarnessError, InputError
from liteconform.judging.baseline import on_litert
from liteconform.judging.distance import distance
from liteconform.judging.engine import Engine
from liteconform.judging.evidence import Evidence
from liteconform.judging.targets import Captured, Target
from liteconform.judging.units import has_state
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.matching import paired
from liteconform.results import CONFIDENT, Agreement, Judgement, Match, Move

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

    def applied(
        self, evidence: Evidence, target: Target, copy: Case | None = None, saved: bytes | None = None
    ) -> Evidence:
        """Return the evidence on the original or on a `copy` of it, with how its detections agree on every input."""
        evidence = dataclasses.replace(evidence, gated=self.above is not None)
        if evidence.failure:
            return evidence
        count = len(self.original.inputs)
        has_all = [*evidence.inputs[:count]] == [*range(count)]
        try:
            found = self.compare(Captured(self.engine, evidence.outcome) if has_all else target, copy, saved)
        except (HarnessError, InputError) as error:
            return evidence.noting(f"It couldn't be compared with the original: {error}")
        if isinstance(found, Agreement):
            return dataclasses.replace(evidence, agreement=found)
        return dataclasses.replace(evidence, failure=found, inputs=range(count))  # it failed when it was run again

    def compare(self, target: Target, copy: Case | None = None, saved: bytes | None = None) -> Agreement | Judgement:
        """Compare a target's outputs for the original or a `copy`. If an input gets no answer, return the judgement.

        `saved` is the copy's .postprocess.json, if it was cut.
        """
        case, matches, moves, highest = copy or self.original, list[Match](), list[Move](), 0.0
        is_copy = case.model != self.original.model
        reader = self.reader_of(case, saved or self.saved) if is_copy and self.reader else self.reader
        if self.reader and not reader:
            raise HarnessError("the copy's detections can't be read as the original's are")
        for indices in _batches(case):
            ours, theirs, outcome = self.original.only(indices), case.only(indices), target.run(case, indices)
            if failed := unanswered(theirs, outcome):
                return replace(failed, input=indices[failed.input or 0])
            wanted = on_litert(ours, self.engine.kernel_sets)
            if not (self.reader and reader):
                moves += _moves(ours, wanted, theirs, outcome.outputs, indices)
                continue
            old, new = _read(self.reader, ours, wanted), _read(reader, theirs, outcome.outputs)
            highest = max(highest, *(float(rows[:, 1].max(initial=0)) for rows in (*old, *new)))
            found = self._paired(old, new)
            disputed = self._disputed(ours, old) if any(m.kind in ("missing", "extra") for m in found) else []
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
            highest=highest if self.reader and not matches else None,
        )

    def _paired(self, wanted: Sequence[Array], given: Sequence[Array]) -> list[Match]:
        pairs = enumerate(zip(wanted, given, strict=True))
        return [match for index, (old, new) in pairs for match in paired(old, new, self.score, index)]

    def _disputed(self, case: Case, wanted: Sequence[Array]) -> list[Match]:
        """Return the detections that LiteRT's other kernel sets lose or gain."""
        assert self.reader
        outcomes = (run(case) for run in [*self.engine.kernel_sets.values()][1:])
        found = (self._paired(wanted, _read(self.reader, case, each.outputs)) for each in outcomes if not each.failure)
        return [match for matches in found for match in matches if match.kind in ("missing", "extra")]

    def _label(self, match: Match) -> str:
        return self.labels[match.label] if 0 <= match.label < len(self.labels) else ""


def _read(reader: Reader, case: Case, outputs: Sequence[Sequence[Array]]) -> list[Array]:
    return [detections(reader, case, index, arrays) for index, arrays in enumerate(outputs)]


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
