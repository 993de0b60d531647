"""A runtime as a target: it converts and runs any model that it is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from liteconform.errors import InputError
from liteconform.judging.blocks import right_as_blocks
from liteconform.judging.converted.files import is_fused
from liteconform.judging.converted.model import Converted
from liteconform.judging.faults import Fault, faults_of
from liteconform.judging.known.entries import Deviation
from liteconform.judging.lab import Lab
from liteconform.judging.reference import makers
from liteconform.judging.steps import Judge, Mark
from liteconform.judging.targets import Target
from liteconform.judging.trace import Outputs, Traced, trace, trace_singly
from liteconform.judging.units import Unit, neighbours, units
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Tensor, Values
from liteconform.results import Verdict
from liteconform.runtimes.spec import RuntimeSpec

_FEW = 64
"""In operators. With no more than this, running each one alone takes little time even on a runtime that compiles."""


@dataclass
class Runtime(Target):
    lab: Lab
    spec: RuntimeSpec
    entries: Sequence[Deviation] = ()
    refresh: bool = False
    """Whether models are converted anew, and not taken from the cache."""
    shared: bool = False
    """Whether models may run in a process that others have used."""
    file: Converted | None = None
    """The conversion that is to ship. The trace is of other conversions, and must be linked to this one."""
    answered: Outcome | None = None
    """What the case gave in a pack, which then stands for its run."""

    def probe(self, case: Case) -> Outcome:
        return self.lab.run_shared(self.spec, case) if self.shared else self.lab.run(self.spec, case, self.refresh)

    def run(self, case: Case, indices: Sequence[int]) -> Outcome:
        if self.answered:
            return self.answered
        return self.file.run(case, indices) if self.file else self.probe(case.only(indices))

    def trace(self, judge: Judge, outputs: Outputs) -> tuple[Traced, list[Fault]]:
        """Trace a copy with its tensors exposed. Where that isn't conclusive, try the other ways of seeing them."""
        every = units(judge.case.graph)
        traced = trace(judge, every, self.probe, outputs)
        self._trace_constants(traced)
        faults = faults_of(traced, self.probe, self.suspects)
        is_cheap_to_check = len(every) <= _FEW and any(fault.alone == Verdict.PASS for fault in faults)
        if traced.missing or is_cheap_to_check or not all(_is_sure(fault, traced) for fault in faults):
            # Some runtimes let a later operator overwrite an output, which would put the blame in the wrong place.
            singly = trace_singly(judge, every, self.probe, outputs)
            if singly and singly.is_linked:
                singly.notes.append("Each operator was run alone, since the trace of the whole wasn't conclusive.")
                traced, faults = singly, faults_of(singly, self.probe, self.suspects)
        if traced.link == "none" and is_fused(self.spec, judge.case) and (fused := self._as_fused(judge, outputs)):
            return fused
        sure = [fault for fault in faults if _is_sure(fault, traced)]
        for unit in (unit for fault in faults if fault not in sure for unit in fault.members):
            traced.forget(unit)
            traced.marks[unit] = Mark(doubt="it looks wrong in the trace, but is right alone and may have been misread")
        recomputed = [unit for fault in sure if fault.alone == Verdict.PASS for unit in fault.members]
        if not (cleared := right_as_blocks(judge, recomputed, self.probe)):
            return traced, sure
        for unit in cleared:
            traced.forget(unit)
            traced.marks[unit] = Mark(1.0)
        return traced, faults_of(traced, self.probe, self.suspects)

    def try_operator(self, judge: Judge, unit: Unit, runs: Sequence[Values]) -> tuple[Case, Outcome]:
        alone = unit.alone(judge.case, runs)
        return alone, self.lab.run_part(self.spec, alone)

    def _trace_constants(self, traced: Traced) -> None:
        """Trace the operators that compute constants too, where an operator that reads those isn't right on ours.

        Each is judged on the reference's constants first. If it is right on those, nothing before it can matter, since
        a constant is the same for every input. Otherwise it is judged on the runtime's own, and so are its sources.
        """
        readers = [unit for unit, mark in traced.marks.items() if unit.derived and not mark.right]
        if not readers:
            return
        cone = makers(traced.judge.case.graph, [tensor for unit in readers for tensor in unit.derived])
        derived = {tensor for unit in (*cone, *readers) for tensor in unit.derived}
        sources = [unit for unit in cone if derived.intersection(unit.outputs)]
        opened = {unit: unit.opened() for unit in (*sources, *readers)}
        more = trace(traced.judge, [*sources, *opened.values()], self.probe, traced.outputs)
        if more.missing or not more.is_linked or len(more.marks) < len(sources) + len(opened):
            return
        needed = set[Tensor]()
        for unit in reversed([*opened]):
            if unit not in readers and (needed.isdisjoint(unit.outputs) or more.marks[unit].right):
                continue
            needed.update(unit.derived)
            traced.forget(unit)
            traced.marks[opened[unit]] = more.marks[opened[unit]]
            if opened[unit] in more.faults:
                traced.faults[opened[unit]] = more.faults[opened[unit]]

    def _as_fused(self, judge: Judge, outputs: Outputs) -> tuple[Traced, list[Fault]] | None:
        """Trace the graph as the runtime has optimised it, for one that fuses otherwise once tensors are exposed."""
        conversion = None if self.file else self.lab.converted(self.spec, judge.case)[1]
        try:
            file = self.file or (conversion and Converted(self.lab, self.spec, judge.case, conversion.content, {}))
        except InputError:  # as where its outputs have no names
            return None
        if not file:
            return None
        traced = file.traced(judge, outputs)
        faults = faults_of(traced, self.probe, self.suspects)
        is_clear = faults or all(mark.right for mark in traced.marks.values())
        return (traced, faults) if traced.is_linked and is_clear else None


def _is_sure(fault: Fault, traced: Traced) -> bool:
    """Tell whether a fault is certain. A misread tensor would make all its readers look wrong, so one must be right."""

    def is_borne_out(unit: Unit) -> bool:
        readers = neighbours(unit, traced.marks)[1]
        return not readers or any(reader not in traced.faults for reader in readers)

    # What the model gives as an output can't have been misread, since the user reads it in the same way.
    suspects = [*neighbours(fault.unit, traced.faults)[0], fault.unit]
    if set(fault.unit.outputs) <= set(fault.unit.graph.outputs):
        suspects.pop()
    return fault.alone == Verdict.WRONG or (traced.link != "none" and all(map(is_borne_out, suspects)))
