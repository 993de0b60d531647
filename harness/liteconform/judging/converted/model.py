"""A converted file as a target, made to answer as the .tflite model that it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from liteconform.errors import InputError, UnavailableError, UndecidedError
from liteconform.judging.baseline import on_litert
from liteconform.judging.converted.files import File, Wire, is_fused, open_file, optimised, wires
from liteconform.judging.converted.search import DRIFT, Source, TensorSearch
from liteconform.judging.faults import Fault, faults_of
from liteconform.judging.lab import Lab
from liteconform.judging.made_up import stirred
from liteconform.judging.steps import Judge, Mark
from liteconform.judging.targets import UNTRACED, Target
from liteconform.judging.trace import Outputs, Traced, exposed, trace_at_once
from liteconform.judging.units import Unit, units
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Tensor, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.entry import NO_ANSWER
from liteconform.results import Failure, Verdict
from liteconform.runtimes.spec import RuntimeSpec

_NOT_FOUND = Failure(Verdict.UNAVAILABLE, None, "its tensors weren't found in the file")


class Converted(Target):
    """Making one runs the file once, and raises InputError if its inputs and outputs can't be matched."""

    spec: RuntimeSpec

    def __init__(self, lab: Lab, spec: RuntimeSpec, case: Case, content: bytes, mapping: Mapping[str, str]) -> None:
        self.lab, self.spec, self.case, self.content = lab, spec, case, content
        self.inputs: list[Wire] = []
        self.outputs: list[Wire] = []
        self._sources: dict[int, Source] = {}
        """Where the last trace found each of the model's tensors in the file."""
        try:
            opened = open_file(lab, spec, case, content)
        except UnavailableError as error:
            opened = Failure(Verdict.UNAVAILABLE, None, str(error))
        self._file = opened if isinstance(opened, Failure) else self._connected(opened, mapping)

    def run(self, case: Case, indices: Sequence[int]) -> Outcome:
        if isinstance(file := self._file, Failure):
            return Outcome((), file)
        outcome = file.run(file.inputs, file.outputs, [self._fed(case.values(index)) for index in indices])
        return replace(outcome, outputs=tuple(map(self._read, outcome.outputs)))

    def judge(self, case: Case) -> Judge:
        return replace(super().judge(case), floated=True)

    def trace(self, judge: Judge, outputs: Outputs) -> tuple[Traced, list[Fault]]:
        traced = self.traced(judge, outputs)
        for wire in (*self.inputs, *self.outputs):
            if wire.port.name != wire.tensor.name or wire.axes:
                turned = f", with its axes in the order {[*wire.axes]}" if wire.axes else ""
                traced.notes.append(
                    f"The file's {wire.port.label} was taken for the model's {wire.tensor.label}{turned}."
                )
        return traced, faults_of(traced, None, self.suspects)

    def traced(self, judge: Judge, outputs: Outputs) -> Traced:
        """Find the model's tensors in the file, and judge them. An operator is blamed only on the file's own inputs."""
        graph, searches = judge.case.graph, list[TensorSearch]()
        every = units(graph)
        tensors = exposed(graph, every)[1]

        def run(index: int) -> Outcome:
            search = _NOT_FOUND if graph.has_state else self._search(judge, judge.case.values(index), {})
            if isinstance(search, Failure):
                return UNTRACED
            try:
                for unit in every:
                    search.step(unit)
            except (*NO_ANSWER, UndecidedError):  # what was found has no right answer
                return UNTRACED
            searches.append(search.emptied())
            return Outcome((tuple(search.values[tensor.index] for tensor in tensors),))

        traced = trace_at_once(judge, every, run, outputs)
        if not traced.marks:
            traced.missing = "the file's inner tensors couldn't be read, or matched with the model's"
            return traced
        self._sources = {index: source for index, source in searches[0].sources.items() if index in searches[0].seen}
        for unit in [*traced.faults]:
            if gaps := [search.doubts[unit.op.index] for search in searches if unit.op.index in search.doubts]:
                traced.forget(unit)
                doubt = "the file's tensors don't follow from the model's here"
                traced.marks[unit] = Mark(doubt=doubt) if max(gaps) > DRIFT else Mark(weak=True)
        if lost := {tensor for search in searches for tensor in tensors if tensor.index not in search.seen}:
            traced.notes.append(
                f"{len(lost)} of the model's tensors weren't found in the file, so our reference computed them."
            )
        return traced

    def try_operator(self, judge: Judge, unit: Unit, runs: Sequence[Values]) -> tuple[Case, Outcome] | None:
        """Feed the operator's inputs into the middle of the file. Another conversion can't vouch for this one.

        The first run, which is calm, shows that the operator was reached.
        """
        graph, answers = unit.graph, list[tuple[Array, ...]]()
        inlets = {tensor: self._inlet(tensor) for tensor in unit.inputs if tensor not in graph.inputs}
        fed = [{inlet: _stored_in(inlet, values[t.index]) for t, inlet in inlets.items()} for values in runs]
        runs = [
            values
            | {t.index: inlet.real(given[inlet]).astype(t.dtype) for t, inlet in inlets.items() if inlet is not t}
            for values, given in zip(runs, fed, strict=True)
        ]
        alone = unit.alone(judge.case, runs)
        if any(inlet.index not in self._sources for inlet in inlets.values()):
            return alone, Outcome((), _NOT_FOUND)
        # The model's own inputs are another picture, so that the calm run fails if any of them still gets through.
        others = by_index(graph.inputs, [*stirred(judge.case).values()])
        for values, given in zip(runs, fed, strict=True):
            search = self._search(judge, others | values, given)
            if isinstance(search, Failure):
                return alone, Outcome(tuple(answers), search if answers else _NOT_FOUND)
            found = search.nearest(unit)
            if len(found) < len(unit.outputs) or not (answers or judge.marks(unit, [values | found])[0].right):
                return alone, Outcome(tuple(answers), _NOT_FOUND)
            answers.append(tuple(found[tensor.index] for tensor in unit.listed))
        return alone, Outcome(tuple(answers))

    def _inlet(self, tensor: Tensor) -> Tensor:
        """Return the tensor itself or, if an optimiser has moved its dequantising further on, the quantised one."""
        maker = self.case.graph.producer(tensor)
        is_dequantised = maker and len(maker.given) == 1 and maker.given[0].steps and tensor.dtype == "float32"
        return maker.given[0] if maker and is_dequantised and tensor.index not in self._sources else tensor

    def _search(self, judge: Judge, values: Values, inner: Mapping[Tensor, Array]) -> TensorSearch | Failure:
        """Run the file with its tensors exposed, on the inputs in `values`, and with the `inner` tensors replaced."""
        file = self._inside
        if isinstance(file, Failure) or not (file.inner or (len(units(self.case.graph)) == 1 and not inner)):
            return _NOT_FOUND
        fed = {self._sources[t.index].port: self._sources[t.index].to_file(t, value) for t, value in inner.items()}
        read = [*file.outputs, *(port for port in file.inner if port not in fed)]
        outcome = file.run([*file.inputs, *fed], read, [[*self._fed(values), *fed.values()]])
        if outcome.failure or len(arrays := outcome.outputs[0]) != len(read):
            return outcome.failure or _NOT_FOUND
        return TensorSearch(judge, values | by_index(self.case.graph.outputs, self._read(arrays)), read, arrays)

    @cached_property
    def _inside(self) -> File | Failure:
        """The file to trace, which has the same inputs and outputs."""
        fused = is_fused(self.spec, self.case) and self.content[4:8] != b"TFL3"
        content = optimised(self.lab, self.spec, self.content) if fused else None
        return open_file(self.lab, self.spec, self.case, content) if content else self._file

    def _connected(self, file: File, mapping: Mapping[str, str]) -> File | Failure:
        first, graph = self.case.only([0]), self.case.graph
        self.inputs = wires(graph, "input", [*first.values(0).values()], file.inputs, mapping)
        outcome = file.run(file.inputs, file.outputs, [self._fed(first.values(0))])
        if outcome.failure:
            return outcome.failure
        if len(given := outcome.outputs[0]) != len(file.outputs):
            raise InputError(f"it gives {len(given)} output(s), and the model {len(file.outputs)}")
        ports = [replace(t, dtype=DType.of(a), shape=a.shape) for t, a in zip(file.outputs, given, strict=True)]
        self.outputs = wires(graph, "output", on_litert(first, self.lab.kernel_sets)[0], ports, mapping)
        return file

    def _fed(self, values: Values) -> list[Array]:
        order = np.argsort([wire.position for wire in self.inputs])
        return [self.inputs[place].to_file(values[self.inputs[place].tensor.index]) for place in order]

    def _read(self, arrays: Sequence[Array]) -> tuple[Array, ...]:
        return tuple(wire.from_file(arrays[wire.position]) for wire in self.outputs)


def _stored_in(tensor: Tensor, value: Array) -> Array:
    return tensor.steps.quantise(value, tensor.dtype) if tensor.steps and value.dtype != tensor.dtype else value
