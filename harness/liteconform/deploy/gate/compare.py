"""Holds a model's outputs to those of the original on default LiteRT."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from operator import attrgetter
from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from msgspec.structs import replace

from liteconform.deploy.gate.collapse import flaws
from liteconform.deploy.gate.heads import Decoding, UnclearHeadError
from liteconform.deploy.gate.readers import detections, reader_for
from liteconform.deploy.gate.rows import NONE, Reader
from liteconform.errors import HarnessError, InputError, naming
from liteconform.inputs.recipe import Source, Window
from liteconform.judging.baseline import on_litert
from liteconform.judging.distance import distance
from liteconform.judging.engine import Engine
from liteconform.judging.evidence import Evidence
from liteconform.judging.reference import runs_on_litert
from liteconform.judging.targets import Captured, Target
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case
from liteconform.model.graph import Graph
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.matching import paired
from liteconform.reports.text import cause
from liteconform.results import CONFIDENT, Agreement, Flaw, Judgement, Match, Move, Signal

if TYPE_CHECKING:
    from liteconform.deploy.gate.scorer import Scorer

_Runs: TypeAlias = Sequence[Sequence[Array]]
_AT_A_TIME = 8
"""Inputs, so that memory doesn't grow with their number."""


@dataclass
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
    decoding: Decoding = field(default_factory=Decoding)
    classes: int | None = None
    """How many the user's labels name, for a head whose shape doesn't tell."""
    windows: Sequence[Window] = ()
    """For the first inputs, which are photos: where each lies in the model's input."""
    labels_source: Source | None = None
    floating: Case | None = None
    """The float model that the original was quantised from, on the same inputs. Its detections are expected."""
    cured: Case | None = None
    """Otherwise the original with its collapsed head cured, once a repair does that."""
    signal: Signal | None = None
    """What quantising cost each layer."""
    truth: "Scorer | None" = None

    def __post_init__(self) -> None:
        if self.above is not None and not 0 < self.above <= 1:
            raise InputError(f"the score to agree above must be over 0 and at most 1, not {self.above}")
        if self.above is not None and self.reader is None:
            unknown = "its outputs are of no kind that can be recognised; name one with --head, or give a --decoder"
            raise InputError(f"{self.original.id}: --agree-above needs detections, but {self.doubt or unknown}")
        if self.decoding.nms_iou is not None and (self.reader is None or self.reader.nms_iou is None):
            reason = f"this model's detections are {self.reader.reading}" if self.reader else "this model has none"
            raise InputError(f"{self.original.id}: --nms-iou is for a YOLO head, but {self.doubt or reason}")

    @property
    def score(self) -> float:
        return self.above or CONFIDENT

    @property
    def reader(self) -> Reader | None:
        return self._found if isinstance(self._found, Reader) else None

    @cached_property
    def refusal(self) -> str:
        """Why LiteRT can't run the original, if it can't. Our reference run then stands in for it."""
        case = self.original.only([0])
        failure = next(iter(self.engine.kernel_sets.values()))(case).failure
        return cause(failure.message) if failure and not runs_on_litert(case, self.engine.kernel_sets) else ""

    @property
    def doubt(self) -> str:
        """Why a model that looks like a detector has no reader, and what to do about that."""
        return str(self._found) if isinstance(self._found, UnclearHeadError) else ""

    @cached_property
    def _found(self) -> Reader | UnclearHeadError | None:
        with naming(self.original.id):
            try:
                return self._reader_from(self.score / 4)
            except UnclearHeadError as error:
                return error

    def _reader_from(self, least: float) -> Reader | None:
        return reader_for(self.original, self._samples(self.original), self.saved, least, self.decoding, self.classes)

    def flaws(self, case: Case, saved: bytes | None = None) -> tuple[Flaw, ...]:
        """Return the collapsed tensors of the original, or of a copy of it."""
        if not any(tensor.steps for tensor in case.graph.variable):
            return ()
        reader, some = self.reader_of(case, saved), case.only(next(batches(case)))
        runs = _read(reader, some, self._samples(case)) if reader else ()
        return flaws(case.graph, reader, [rows for run in runs for rows in run])

    def reader_of(self, copy: Case, saved: bytes | None = None, least: float | None = None) -> Reader | None:
        """Return the reader for a copy. It is the original's, unless the copy was cut or its outputs moved.

        Scores under `least` may be left out, where that is lower than the gate needs.
        """
        reader = self._reader_from(least) if self.reader and least else self.reader
        if not reader or copy.model == self.original.model:
            return reader
        if saved or reader.head == "operator":
            return reader_for(copy, self._samples(copy), saved, least or self.score / 4, Decoding())
        places = _places(self.original.graph, copy.graph)
        return reader._replace(
            roles={places[place]: role for place, role in reader.roles.items()},
            rows=lambda inputs, outputs: reader.rows(inputs, [outputs[place] for place in places]),
        )

    def _samples(self, case: Case) -> list[list[Array]]:
        if case not in self._sampled:
            self._sampled[case] = on_litert(case.only(next(batches(case))), self.engine.kernel_sets)
        return self._sampled[case]

    @cached_property
    def _sampled(self) -> WeakKeyDictionary[Case, list[list[Array]]]:
        return WeakKeyDictionary()

    def applied(
        self, evidence: Evidence, target: Target, copy: Case | None = None, saved: bytes | None = None
    ) -> Evidence:
        """Return the evidence on the original or on a `copy` of it, with how its detections agree on every input."""
        is_gated = self.above is not None or bool(self.truth and self.truth.most_drop is not None)
        signals = (*filter(None, [self.signal]), *evidence.signals)
        flawed = self.flaws(copy or self.original, saved)
        evidence = dataclasses.replace(evidence, gated=is_gated, flaws=flawed, signals=signals)
        if evidence.failure:
            return evidence
        count = len(self.original.inputs)
        has_all = [*evidence.inputs[:count]] == [*range(count)]
        try:
            found = self.compare(Captured(self.engine, evidence.outcome) if has_all else target, copy, saved)
            if self.truth and isinstance(found, Agreement):
                evidence = dataclasses.replace(
                    evidence, accuracy=self.truth.accuracy(target, copy or self.original, saved)
                )
        except (HarnessError, InputError) as error:
            return evidence.noting(f"It couldn't be compared with the original: {error}")
        if isinstance(found, Agreement):
            if self.refusal:
                evidence = evidence.noting(f"LiteRT can't run the original: {self.refusal}")
            return dataclasses.replace(evidence, agreement=found)
        return dataclasses.replace(evidence, failure=found, inputs=range(count))  # it failed when it was run again

    def compare(self, target: Target, copy: Case | None = None, saved: bytes | None = None) -> Agreement | Judgement:
        """Compare a target's outputs for the original or a `copy`. If an input gets no answer, return the judgement.

        `saved` is the copy's .postprocess.json, if it was cut.
        """
        case, matches, moves, highest = copy or self.original, list[Match](), list[Move](), 0.0
        right = self.floating or self.cured or self.original
        reader, right_reader = self.reader_of(case, saved), self.reader_of(right)
        if self.reader and not (reader and right_reader):
            raise HarnessError("the copy's detections can't be read as the original's are")
        for indices in batches(case):
            ours, theirs, outcome = right.only(indices), case.only(indices), target.run(case, indices)
            if failed := unanswered(theirs, outcome):
                return replace(failed, input=indices[failed.input or 0])
            wanted = on_litert(ours, self.engine.kernel_sets) if indices[0] else self._samples(right)
            if not (right_reader and reader):
                moves += _moves(ours, wanted, theirs, outcome.outputs, indices)
                continue
            old, new = _read(right_reader, ours, wanted), _read(reader, theirs, outcome.outputs)
            highest = max([highest, *(float(rows[:, 1].max(initial=0)) for run in (*old, *new) for rows in run)])
            found = self._paired(old, new)
            disputed = (
                self._disputed(right_reader, ours, old) if any(m.kind in ("missing", "extra") for m in found) else []
            )
            for match in found:
                is_disputed = any(_is_about(match, other) for other in disputed)
                named = replace(match, input=indices[match.input], name=self._label(match), disputed=is_disputed)
                matches.append(self._on_photo(named))
        worst = {move.tensor: move for move in sorted(moves, key=lambda move: move.value)}
        return Agreement(
            above=self.score,
            gated=self.above is not None,
            reading=self.reader.reading if self.reader else "",
            inputs=tuple(self.names or (f"input {index}" for index in range(len(case.inputs)))),
            matches=tuple(matches),
            labels=tuple(self.labels),
            moves=tuple(worst[name] for name in dict.fromkeys(move.tensor for move in moves)),
            highest=highest if self.reader and not matches else None,
            by_reference=bool(self.refusal),
            against="the float model" if self.floating else "the original with its head in float" if self.cured else "",
        )

    def _paired(self, wanted: _Runs, given: _Runs) -> list[Match]:
        """Match the detections of each image of each run."""
        assert self.reader
        return [
            _with_outlines(replace(match, image=image))
            for index, runs in enumerate(zip(wanted, given, strict=True))
            for image, (old, new) in enumerate(zip_longest(*runs, fillvalue=NONE))
            for match in paired(old, new, self.score, index, self.reader.overlap)
        ]

    def _on_photo(self, match: Match) -> Match:
        """Return a match with its boxes as shares of the photo, which a letterbox leaves only a part of the input."""
        if match.input >= len(self.windows):
            return match
        start, sides = np.reshape(self.windows[match.input], (2, 2))
        boxes = {name: getattr(match, name) for name in ("expected", "actual", "expected_outline", "actual_outline")}
        moved = {name: (np.reshape(box, (-1, 2)) - start) / sides for name, box in boxes.items() if box}
        return replace(match, **{name: tuple(points.ravel().tolist()) for name, points in moved.items()})

    def _disputed(self, reader: Reader, case: Case, wanted: _Runs) -> list[Match]:
        """Return the detections that LiteRT's other kernel sets lose or gain."""
        outcomes = (run(case) for run in [*self.engine.kernel_sets.values()][1:])
        found = (self._paired(wanted, _read(reader, case, each.outputs)) for each in outcomes if not each.failure)
        return [match for matches in found for match in matches if match.kind in ("missing", "extra")]

    def _label(self, match: Match) -> str:
        return self.labels[match.label] if 0 <= match.label < len(self.labels) else ""


def _places(ours: Graph, theirs: Graph) -> list[int]:
    """Return where each of one model's outputs is among another's: by shape, else by name, else by position."""
    for key in (attrgetter("shape"), attrgetter("name")):
        old, new = [*map(key, ours.outputs)], [*map(key, theirs.outputs)]
        if len({*old}) == len(old) and {*old} == {*new}:
            return [*map(new.index, old)]
    return [*range(len(ours.outputs))]


def _read(reader: Reader, case: Case, outputs: _Runs) -> _Runs:
    return [detections(reader, case, index, arrays) for index, arrays in enumerate(outputs)]


def _with_outlines(match: Match) -> Match:
    """Set an oriented box's own corners apart from the upright box around it."""
    old, new = match.expected or (), match.actual or ()
    return replace(
        match, expected=old[:4] or None, actual=new[:4] or None, expected_outline=old[4:], actual_outline=new[4:]
    )


def batches(case: Case) -> Iterator[range]:
    count = len(case.inputs)
    step = count if case.graph.has_state else _AT_A_TIME
    return (range(start, min(start + step, count)) for start in range(0, count, step))


def _is_about(match: Match, other: Match) -> bool:
    """Whether both lose, or both gain, the same object."""
    if (match.input, match.image, match.kind) != (other.input, other.image, other.kind):
        return False
    rows = (np.array([[m.label, 1, *((m.actual if m.kind == "extra" else m.expected) or ())]]) for m in (match, other))
    return len(paired(next(rows), next(rows), 1, 0)) == 1


def _moves(
    ours: Case, wanted: Sequence[Sequence[Array]], theirs: Case, given: Sequence[Sequence[Array]], indices: range
) -> Iterator[Move]:
    """An output of another shape or kind has no distance, and is for the verdict to tell of."""
    places = [place for place in _places(ours.graph, theirs.graph) if place < len(theirs.graph.outputs)]
    for index, old, new in zip(indices, wanted, given, strict=True):
        for tensor, a, place in zip(ours.graph.outputs, old, places, strict=False):
            copied, b = theirs.graph.outputs[place], new[place]
            if a.shape == b.shape and a.size and {a.dtype.kind, b.dtype.kind} <= {*"fiub"}:
                right = tensor.real(a)
                low, high = (float(end(np.nan_to_num(right))) for end in (np.min, np.max))
                yield Move(tensor.label, index, distance(right, copied.real(b)).max, low, high)
