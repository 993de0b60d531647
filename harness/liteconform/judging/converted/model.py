"""A converted file, made to answer as the .tflite model that it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from liteconform.errors import InputError, UnavailableError, UndecidedError
from liteconform.judging.converted.files import File, Host, Runs, is_fused, open_file, optimised
from liteconform.judging.converted.search import Search
from liteconform.judging.converted.wires import Wire, wires
from liteconform.judging.expected import on_litert
from liteconform.judging.steps import Judge, units
from liteconform.judging.trace import exposed, has_state
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import by_index
from liteconform.numerics.arrays import Array
from liteconform.results import Failure, Verdict

UNTRACED = Outcome((), Failure(Verdict.UNAVAILABLE, None, "the file's tensors can't be had"))


class Converted:
    """Making one runs the file once, and raises InputError if its inputs and outputs can't be matched."""

    def __init__(self, host: Host, case: Case, content: bytes, mapping: Mapping[str, str]) -> None:
        self._host, self.case, self.content = host, case, content
        self.inputs: list[Wire] = []
        self.outputs: list[Wire] = []
        self.doubts: dict[int, float] = {}
        """As a `Search` has them, over all the runs."""
        self.stood_in: set[int] = set()
        """The tensors that weren't found."""
        try:
            opened = open_file(host, case, content)
        except UnavailableError as error:
            opened = Failure(Verdict.UNAVAILABLE, None, str(error))
        self._file = opened if isinstance(opened, Failure) else self._connected(opened, mapping)

    def _connected(self, file: File, mapping: Mapping[str, str]) -> File | Failure:
        first, graph = self.case.only([0]), self.case.graph
        self.inputs = wires(graph, "input", [*first.values(0).values()], file.inputs, mapping)
        outcome = file.run(self._fed(first), False)
        if outcome.failure:
            return outcome.failure
        if len(given := outcome.outputs[0]) != len(file.outputs):
            raise InputError(f"it gives {len(given)} output(s), and the model {len(file.outputs)}")
        ports = [replace(t, dtype=a.dtype.name, shape=a.shape) for t, a in zip(file.outputs, given, strict=True)]
        self.outputs = wires(graph, "output", on_litert(first, self._host.kernel_sets)[0], ports, mapping)
        return file

    def run(self, part: Case) -> Outcome:
        """`part` is the model on some of its inputs."""
        if isinstance(self._file, Failure):
            return Outcome((), self._file)
        outcome = self._file.run(self._fed(part), False)
        return replace(outcome, outputs=tuple(map(self._read, outcome.outputs)))

    @cached_property
    def _inside(self) -> File | Failure:
        """The file to trace, which has the same inputs and outputs."""
        fused = is_fused(self._host.spec, self.case) and self.content[4:8] != b"TFL3"
        content = optimised(self._host, self.content) if fused else None
        return open_file(self._host, self.case, content) if content else self._file

    def trace(self, part: Case) -> Outcome:
        """What the model with all its tensors exposed would give, on the inputs of `part`."""
        file, graph = self._inside, self.case.graph
        if isinstance(file, Failure) or not file.inner or has_state(graph):
            return UNTRACED
        every, judge, found = units(graph), Judge(self.case, self._host.kernel_sets), []
        tensors = exposed(graph, every)[1]
        for index in range(len(part.inputs)):
            one = part.only([index])
            outcome, given = file.run(self._fed(one), True), [*one.values(0).values()]
            if outcome.failure or len(arrays := outcome.outputs[0]) != len(file.outputs) + len(file.inner):
                return UNTRACED
            ends = by_index(graph.inputs, given) | by_index(graph.outputs, self._read(arrays))
            search = Search(judge, ends, [*file.outputs, *file.inner], arrays)
            try:
                for unit in every:
                    search.step(unit)
            except (ValueError, IndexError, UndecidedError):  # what was found has no right answer
                return UNTRACED
            self.doubts |= {op: max(gap, self.doubts.get(op, 0)) for op, gap in search.doubts.items()}
            self.stood_in |= {tensor.index for tensor in tensors} - search.seen
            found.append(tuple(search.values[tensor.index] for tensor in tensors))
        return Outcome(tuple(found))

    def _fed(self, part: Case) -> Runs:
        order = np.argsort([wire.position for wire in self.inputs])
        runs = ([*part.values(index).values()] for index in range(len(part.inputs)))
        return [[self.inputs[i].to_file(arrays[i]) for i in order] for arrays in runs]

    def _read(self, arrays: Sequence[Array]) -> tuple[Array, ...]:
        return tuple(wire.from_file(arrays[wire.position]) for wire in self.outputs)
