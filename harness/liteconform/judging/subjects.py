"""The operators that have a NumPy reference. Adding one means a package of its own and a class here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from liteconform.detection import detector, quirks, reference, validity
from liteconform.judging.detections import judge_trials
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Array, Arrays, Tensor
from liteconform.reshape import compare, reshaper
from liteconform.reshape.reference import reshape
from liteconform.results import Judgement, Property

OPERATOR_PROPERTIES = (*detector.PROPERTIES, *reshaper.PROPERTIES)
QUIRK_TEXTS = {name: quirk.text for known in (quirks.QUIRKS, compare.QUIRKS) for name, quirk in known.items()}


class Subject(Protocol):
    """The operator that a model is a test of."""

    @property
    def op(self) -> Operator: ...

    @property
    def computed(self) -> tuple[Tensor, ...]:
        """Those of its inputs that other operators compute."""

    def is_extension(self) -> bool: ...

    def properties(self, inputs: tuple[Arrays, ...]) -> dict[str, Property]: ...

    def rejection(self, inputs: tuple[Arrays, ...]) -> str | None:
        """Why TFLite rejects the model or an input. Raises InputError if there is no right answer either way."""

    def expected(self, values: Arrays) -> Sequence[Array]:
        """Its outputs, given the model's inputs and the computed tensors."""

    def judge(self, runs: Sequence[tuple[Arrays, tuple[Array, ...]]], suspects: Collection[str]) -> Judgement:
        """Judge the model's outputs for each input, where the operator is all that there is to it."""


def subject_of(graph: Graph) -> Subject | None:
    if found := detector.Detector.find(graph):
        return _Detection(found.graph, found.op, found.options)
    alone = reshaper.Reshaper.find(graph)
    return _Reshape(alone.op) if alone else None


@dataclass(frozen=True)
class _Detection(detector.Detector):
    def is_extension(self) -> bool:
        return validity.is_extension(self)

    def rejection(self, inputs: tuple[Arrays, ...]) -> str | None:
        if reason := validity.rejection(self):
            return reason
        validity.require_defined(self)
        reasons = (validity.input_rejection(self, self.scenes(arrays)) for arrays in (() if self.computed else inputs))
        return next(filter(None, reasons), None)

    def expected(self, values: Arrays) -> Sequence[Array]:
        return reference.outputs(self.scenes(values), self.options)

    def judge(self, runs: Sequence[tuple[Arrays, tuple[Array, ...]]], suspects: Collection[str]) -> Judgement:
        return judge_trials([self.trial(*run) for run in runs], suspects)


@dataclass(frozen=True)
class _Reshape(reshaper.Reshaper):
    computed: tuple[Tensor, ...] = ()

    def is_extension(self) -> bool:
        return False

    def expected(self, values: Arrays) -> Sequence[Array]:
        return [reshape(self.question(values))]

    def judge(self, runs: Sequence[tuple[Arrays, tuple[Array, ...]]], suspects: Collection[str]) -> Judgement:
        return compare.judge(self.op.outputs[0].name, [(self.question(given), got[0]) for given, got in runs], suspects)
