"""Finds the cheapest rewrites under which one faulty operator, as a model of its own, is right on every target."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

from liteconform.deploy.fix.findings import Examiner, Trouble
from liteconform.deploy.fix.rewrites import REWRITES, floats, postprocessing, sizes, structure
from liteconform.deploy.fix.rewrites.base import Rewrite, apply
from liteconform.errors import InputError
from liteconform.judging.reference import example_inputs
from liteconform.judging.units import Unit, units
from liteconform.model.case import Case
from liteconform.model.graph import Graph, Operator
from liteconform.numerics.precision import Precision
from liteconform.results import Verdict
from liteconform.runtimes.spec import RuntimeSpec

Cures: TypeAlias = set[tuple[object, Rewrite]]
"""Forms of operators, each with a rewrite that it is to get."""

_MOST_IN_A_ROW = 3
_OF_THE_WHOLE = (floats.float_interface, sizes.fixed_sizes, structure.keep_apart)
"""These are about a model's inputs or an operator's neighbours, of which an operator that was cut out tells nothing."""


def level(rewrite: Rewrite) -> tuple[int, bool]:
    """A runtime's own post-processing is faster than a lowered one, so anything else of that cost comes first."""
    return rewrite.cost, rewrite in postprocessing.LOWERINGS


def candidates(graph: Graph, op: Operator) -> list[Rewrite]:
    """The cheapest first."""
    fitting = (each for each in REWRITES if each not in _OF_THE_WHOLE and not op.parts and each.applies(graph, op))
    return sorted(fitting, key=level)


def suits(rewrite: Rewrite, specs: Sequence[RuntimeSpec]) -> bool:
    """Tell whether a lowering fits the precision. The others overflow in half, and the one for half is slower."""
    is_half = any(spec.precision == Precision.HALF for spec in specs)
    return rewrite not in postprocessing.LOWERINGS or is_half == (rewrite is postprocessing.half_precision_nms)


def form(unit: Unit, rewrite: Rewrite) -> object:
    """Return a key that is equal for the operators that get a rewrite together."""
    constants = [tensor for tensor in unit.op.given if tensor not in unit.inputs]
    sizes = rewrite.sparing and tuple(tensor.shape for tensor in unit.op.tensors)
    return unit.form, sizes, *((bool(unit.graph.producer(t)), bool(t.steps and t.steps.per_channel)) for t in constants)


class CureSearch:
    def __init__(self, examine: Examiner, specs: Sequence[RuntimeSpec]) -> None:
        self._examine, self._specs = examine, specs
        self._rewritten: dict[tuple[Case, Rewrite], Case] = {}
        self.proven = Cures()
        """All the cures that were seen to mend an operator by itself."""

    def cure(self, trouble: Trouble) -> Cures | None:
        """Each level of cost is tried in full before the next, and there the shortest runs of rewrites first."""
        for most in sorted({*map(level, REWRITES)}):
            for depth in range(1, _MOST_IN_A_ROW + 1):
                if found := self._cure(trouble, most, depth, ()):
                    self.proven |= found
                    return found
        return None

    def at_other_sizes(self, case: Case, trouble: Trouble, found: Cures) -> Cures:
        """Return a sparing rewrite for each other size of the operator that fails alone too, which saves a round."""
        sparing, first = [rewrite for _, rewrite in found if rewrite.sparing], trouble.units[0]
        original = self._examine.wishes.original
        if not sparing or (original and any(map(floats.is_quantised, original.variable))):  # alone, it gets no slack
            return set()
        alike = (
            unit for unit in units(case.graph) if unit.form == first.form and sparing[0].applies(unit.graph, unit.op)
        )
        others = [
            unit
            for key, unit in {form(unit, sparing[0]): unit for unit in alike}.items()
            if (key, sparing[0]) not in found
        ]
        values = example_inputs(case, others, self._examine.engine.kernel_sets)

        def is_wrong(unit: Unit) -> bool:
            alone = unit.alone(case, [values])
            return any(self._examine.engine.verdict(alone, spec) == Verdict.WRONG for spec in self._specs)

        return for_all(filter(is_wrong, others), sparing[0])

    def _cure(self, trouble: Trouble, most: tuple[int, bool], depth: int, passed: Collection[Rewrite]) -> Cures | None:
        """`passed` are rewrites that were tried ahead of those that led here, and needn't be tried after them too."""
        if not (depth and trouble.alone):
            return None
        unit = units(trouble.alone.graph)[0]
        allowed = filter(self._examine.wishes.allow, candidates(unit.graph, unit.op))
        options = [each for each in allowed if level(each) <= most and each not in passed and suits(each, self._specs)]
        for place, rewrite in enumerate(options):
            if (trouble.alone, rewrite) not in self._rewritten:
                self._rewritten[trouble.alone, rewrite] = trouble.alone.with_model(
                    apply(rewrite, unit.graph, [unit.op]).after
                )
            rest = self._cure_all(
                self._rewritten[trouble.alone, rewrite], most, depth - 1, [*passed, *options[: place + 1]]
            )
            if rest is not None:
                return rest | for_all(trouble.units, rewrite)
        return None

    def _cure_all(self, case: Case, most: tuple[int, bool], depth: int, passed: Collection[Rewrite]) -> Cures | None:
        cures: Cures = set()
        for spec in self._specs:
            try:
                findings = self._examine(case, spec)
            except InputError:  # it was cut out with the misshapen tensors that the runtime gave it
                return None
            if not (findings.right or findings.troubles):
                return None
            for trouble in findings.troubles:
                if (found := self._cure(trouble, most, depth, passed)) is None:
                    return None
                cures |= found
        return cures


def for_all(among: Iterable[Unit], rewrite: Rewrite) -> Cures:
    return {(form(unit, rewrite), rewrite) for unit in among}
