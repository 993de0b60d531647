"""Judges an operator together with those before it, for a runtime that doesn't compute it from the tensors it shows.

An optimiser may replace a block, such as GELU written out, by one kernel. If the block's inner tensors are outputs too,
it computes those beside that kernel. The block's last operator then seems off by the rounding of the whole block.
"""

from collections.abc import Iterator, Sequence

from liteconform.judging.reference import Probe
from liteconform.judging.steps import Judge
from liteconform.judging.trace import exposed
from liteconform.judging.units import Unit, as_stored, neighbours, units
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.tensors import Values, by_index
from liteconform.numerics.dtypes import DType
from liteconform.numerics.precision import computing_in
from liteconform.operators.control import judge_as_one
from liteconform.results import Verdict

_DEPTH, _MOST = 8, 16
"""How far back a block may reach, and how many operators it may have."""


def right_as_blocks(judge: Judge, suspects: Sequence[Unit], probe: Probe) -> list[Unit]:
    """Return those of these units whose answers are right for the inputs of a block that ends in them."""
    if not suspects:
        return []
    case, every = judge.case, [unit for unit in units(judge.case.graph) if _is_fine(unit)]
    blocks = {unit: [*_blocks(unit, every)] for unit in every if any(unit.op is each.op for each in suspects)}
    wanted = {member: None for each in blocks.values() for block in each for member in block}
    if not wanted:
        return []
    model, tensors = exposed(case.graph, [*wanted])
    outcome = probe(Case(case.id, model, case.inputs))
    if outcome.failure or any(len(arrays) != len(tensors) for arrays in outcome.outputs):
        return []
    runs = [case.values(index) | by_index(tensors, arrays) for index, arrays in enumerate(outcome.outputs)]

    def is_cleared(unit: Unit) -> bool:
        """If it is right by itself in this run, this isn't the run in which it looked wrong."""
        still_shows = any(mark.used > 1 for mark in judge.marks(unit, runs))
        return still_shows and any(_is_right(judge, block, runs) for block in blocks[unit])

    cleared = {unit.op for unit in blocks if blocks[unit] and is_cleared(unit)}
    return [unit for unit in suspects if unit.op in cleared]


def _is_fine(unit: Unit) -> bool:
    """Tell whether rounding is slight in a unit. Through a block of 8-bit operators it could hide a fault."""
    is_coarse = any(tensor.dtype in (DType.INT8, DType.UINT8) for tensor in unit.op.tensors)
    return bool(unit.entry) and not (is_coarse or unit.selects or unit.remembers)


def _blocks(last: Unit, every: Sequence[Unit]) -> Iterator[list[Unit]]:
    """Yield ever larger blocks that end in a unit, which comes first in each."""
    block = [last]
    for _ in range(_DEPTH):
        more = dict.fromkeys(maker for unit in block for maker in neighbours(unit, every)[0] if maker not in block)
        if not more or len(block) + len(more) > _MOST:
            return
        block = [*block, *more]
        yield block


def _is_right(judge: Judge, block: Sequence[Unit], runs: Sequence[Values]) -> bool:
    made, outputs = {tensor for unit in block for tensor in unit.outputs}, block[0].outputs
    inputs = [*dict.fromkeys(tensor for unit in block for tensor in unit.inputs if tensor not in made)]
    given = [[as_stored(tensor, values[tensor.index]) for tensor in inputs] for values in runs]
    part = judge.case.part(cut(judge.case.graph, inputs, outputs, runs[0]), given)
    with computing_in(judge.precision):
        found = judge_as_one(part, [[values[tensor.index] for tensor in outputs] for values in runs])
    return bool(found and found.verdict == Verdict.PASS)
