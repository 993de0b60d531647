"""Checks a model, rewrites the operators that fail, and checks again, until it passes or nothing applies."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce

from liteconform.deploy.fix.cures import Cures, CureSearch, candidates, for_all, form, level
from liteconform.deploy.fix.findings import Examiner, Findings, Trouble
from liteconform.deploy.fix.rewrites import (
    REWRITES,
    SAFE,
    constants,
    floats,
    postprocessing,
    ranks,
    scaling,
    sizes,
    structure,
    weights,
)
from liteconform.deploy.fix.rewrites.base import Applied, Rewrite, apply
from liteconform.deploy.fix.verify import carried
from liteconform.deploy.fix.wishes import Wishes
from liteconform.judging.units import Unit, neighbours, units
from liteconform.model.case import Case
from liteconform.model.graph import Operator
from liteconform.numerics.precision import Precision
from liteconform.results import Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec

_MOST_ROUNDS = 8
_MOST_PASSES = 40
_MANY_KINDS = 4
"""Of quantised operators that fail among their neighbours. Turning so many to float32 one by one takes many rounds."""
_FLOAT = (floats.to_float,)
_PLAIN = (*SAFE, constants.known_shapes, constants.constant_subgraphs, weights.float_weights, floats.to_float)
_LAST_RESORTS = (_FLOAT, _PLAIN, (*_PLAIN, sizes.fixed_sizes), (*_PLAIN, sizes.fixed_sizes, floats.float_interface))
"""For a model that still fails when no single operator can be mended. Each is applied wherever it can be."""
_ANSWERS = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.WRONG)


@dataclass(frozen=True)
class Plan:
    case: Case
    steps: Sequence[tuple[Case, Applied]] = ()
    """Each rewrite, with the case that it was applied to."""
    findings: dict[RuntimeSpec, Findings] = field(default_factory=dict)
    incurable: dict[RuntimeSpec, Findings] = field(default_factory=dict)
    """For each runtime that no plan serves, what was left after all the rewrites that help."""
    wishes: Wishes = field(default_factory=Wishes)

    @property
    def failing(self) -> list[RuntimeSpec]:
        return [spec for spec, found in self.findings.items() if not found.right]

    @cached_property
    def _units(self) -> dict[Operator, Unit]:
        return {unit.op: unit for unit in units(self.case.graph)}

    def then(self, rewrite: Rewrite, cures: Cures | None = None) -> "Plan":
        """With a rewrite at the forms that `cures` give it, or with no `cures` wherever it applies."""
        graph = self.case.graph
        if not self.wishes.allow(rewrite) or (cures is not None and not any(each is rewrite for _, each in cures)):
            return self
        ops = rewrite.targets(graph)
        if cures is not None:
            wanted = {op for op in ops if op in self._units and (form(self._units[op], rewrite), rewrite) in cures}
            ops = [op for op in ops if op in wanted or (wanted and rewrite.everywhere)]
        pins = rewrite.fixes_sizes and any(tensor.resizable for op in ops for tensor in (*op.given, *op.outputs))
        if not ops or (pins and not self.wishes.allow(sizes.fixed_sizes)):
            return self
        applied = apply(rewrite, graph, ops)
        plan = Plan(carried(self.case, applied), (*self.steps, (self.case, applied)), wishes=self.wishes)
        return plan.then(sizes.fixed_sizes) if pins else plan

    def cured(self, cures: Cures) -> "Plan":
        """A lowering comes last, as nothing is rewritten inside one."""
        plan, order = self, sorted(REWRITES, key=lambda each: (each in postprocessing.LOWERINGS, level(each)))
        for _ in range(_MOST_PASSES):
            following = (plan.then(rewrite, cures) for rewrite in order)
            if (changed := next((each for each in following if each is not plan), None)) is None:
                break
            plan = changed
        return plan


def _is_quantised(trouble: Trouble) -> bool:
    """Whether it is, or lies beside, a quantised operator."""
    unit = trouble.units[0]
    near = () if trouble.alone else (each for side in neighbours(unit, units(unit.graph)) for each in side)
    return any(floats.is_quantised(tensor) for each in (unit, *near) for tensor in each.tensors)


def offers(case: Case, result: Result) -> bool:
    """Whether a rewrite applies to a fault that `check` found."""
    graph, every = case.graph, units(case.graph)
    if result.verdict not in (*_ANSWERS[1:], Verdict.REFUSED, Verdict.CRASH, Verdict.TIMEOUT):
        return False
    if result.culprits or len(every) == 1:
        blamed = {index for culprit in result.culprits for index in culprit.indices}
        is_fused = any(culprit.shown == "fusion" for culprit in result.culprits)
        return is_fused or any(
            candidates(graph, unit.op) for unit in every if unit.op.index in blamed or len(every) == 1
        )
    return bool(floats.to_float.targets(graph))


class Planner:
    def __init__(self, examine: Examiner, progress: Callable[[str], None], jobs: int) -> None:
        self._examine, self._progress, self._jobs = examine, progress, jobs

    def checked(self, plan: Plan, specs: Sequence[RuntimeSpec]) -> Plan:
        examine = partial(self._examine, plan.case)
        if len(specs) == 1:
            return replace(plan, findings={specs[0]: examine(specs[0])})
        pool = ThreadPoolExecutor(self._jobs)
        try:
            return replace(plan, findings=dict(zip(specs, pool.map(examine, specs), strict=True)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, closing the engine ends what still runs

    def for_all(self, case: Case, specs: Sequence[RuntimeSpec]) -> tuple[Plan, list[RuntimeSpec]]:
        """One plan for as many as can share it; and those that it leaves out, though each has a plan of its own."""
        plan = self._for(case, specs)
        if len(specs) == 1 or not plan.failing:
            return plan, []
        own = {spec: self._for(case, [spec]) for spec in specs}
        curable = [spec for spec in specs if not own[spec].failing]
        sharing: list[RuntimeSpec] = []
        for spec in curable:
            if not (shared := self._for(case, [*sharing, spec])).failing:
                plan, sharing = shared, [*sharing, spec]
        incurable = {spec: found for each in own.values() for spec, found in each.incurable.items()}
        return replace(self.checked(plan, specs), incurable=incurable), [s for s in curable if s not in sharing]

    def _for(self, case: Case, specs: Sequence[RuntimeSpec]) -> Plan:
        """The first plan that passes. Failing that, the first of those that get the targets furthest."""
        tried = []
        for plan in self._attempts(case, specs):
            if not plan.failing:
                return plan
            tried.append(plan)

        def merit(plan: Plan) -> tuple[int, ...]:
            verdicts = [found.result.verdict for found in plan.findings.values()]
            return (
                -len(plan.failing),
                verdicts.count(Verdict.INCONCLUSIVE),
                sum(verdict in _ANSWERS for verdict in verdicts),
            )

        return replace(max(tried, key=merit), incurable={s: tried[-1].findings[s] for s in tried[-1].failing})

    def _attempts(self, case: Case, specs: Sequence[RuntimeSpec]) -> Iterator[Plan]:
        self._progress(f"Checking the model on {', '.join(map(str, specs))}")
        yield self.checked(Plan(case), specs)
        kernel_sets, base = self._examine.engine.kernel_sets, Plan(case, wishes=self._examine.wishes)
        base = base.then(sizes.inferred_shapes(case, kernel_sets)).then(structure.operator_codes(case.graph))
        base = base.then(constants.unknown_constants(kernel_sets))
        if any(spec.precision == Precision.HALF for spec in specs):
            base = base.then(scaling.rescaling(base.case, kernel_sets))
        search, cures = CureSearch(self._examine, specs), Cures()
        for everywhere in ((), *_LAST_RESORTS):
            start = reduce(Plan.then, everywhere, base)
            cures &= search.proven  # the others were guesses, which a last resort may make needless
            if applied := [each.rewrite.name for _, each in start.steps[len(base.steps) :]]:
                self._progress(f"That isn't enough, so trying these rewrites on the whole model: {', '.join(applied)}")
            for _ in range(_MOST_ROUNDS):
                yield (plan := self.checked(start.cured(cures), specs))
                more, stuck = self._more_cures(search, plan, cures)
                if not more:
                    break
                cures |= more
                if not any(op.parts for op in plan.case.graph.operators):  # or a lowering has to be done again, last
                    start = plan
                self._progress(f"Trying more rewrites: {', '.join(sorted({rewrite.name for _, rewrite in more}))}")
            if stuck and stuck.alone and not _is_quantised(stuck):
                return

    def _more_cures(self, search: CureSearch, plan: Plan, cures: Cures) -> tuple[Cures, Trouble | None]:
        """And a trouble that has none. If that is a quantised operator's, no others are worth having."""
        troubles = [trouble for found in plan.findings.values() for trouble in found.troubles]
        more, stuck = Cures(), None
        quantised = [*filter(_is_quantised, troubles)]
        if len({trouble.units[0].op.name for trouble in quantised if not trouble.alone}) >= _MANY_KINDS:
            return Cures(), quantised[0]
        for trouble in sorted(troubles, key=lambda each: (not _is_quantised(each), not each.alone)):
            found = self._cure(search, trouble, cures) - cures
            found |= search.at_other_sizes(plan.case, trouble, found) if trouble.alone else set()
            if not found and _is_quantised(trouble):
                return Cures(), trouble
            more, stuck = more | found, stuck if found or (stuck and stuck.alone) else trouble
        return more, stuck

    def _cure(self, search: CureSearch, trouble: Trouble, cures: Cures) -> Cures:
        if trouble.alone:  # cut out, it keeps the shapes that it had, so folding those can only be tried on the whole
            foldable = (unit for unit in trouble.units if ranks.four_axes.applies(unit.graph, unit.op))
            return search.cure(trouble) or for_all(foldable, ranks.four_axes)
        allow, read = self._examine.wishes.allow, {tensor for unit in trouble.units for tensor in unit.inputs}
        if trouble.fused and allow(structure.keep_apart):
            apart = for_all((unit for unit in trouble.units if read.intersection(unit.outputs)), structure.keep_apart)
            if not apart <= cures:
                return apart
        # It is right alone, so only the whole model can tell what helps. Its neighbours may be the true cause.
        first = trouble.units[0]
        near = [*trouble.units, *(unit for side in neighbours(first, units(first.graph)) for unit in side)]
        if _is_quantised(trouble):
            return for_all(
                (unit for unit in trouble.units if floats.to_float.applies(unit.graph, unit.op)), floats.to_float
            )
        guesses = (
            for_all([unit], rewrite) for unit in near for rewrite in candidates(unit.graph, unit.op) if allow(rewrite)
        )
        return next((guess for guess in guesses if not guess <= cures), set())
