"""Checks a model, rewrites the operators that fail, and checks again, until it passes or nothing applies."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from liteconform.deploy.fix.cures import Cures, CureSearch, candidates, for_all, form, level
from liteconform.deploy.fix.findings import Examiner, Findings, Trouble
from liteconform.deploy.fix.rewrites import REWRITES, SAFE, constants, floats, postprocessing, ranks, sizes
from liteconform.deploy.fix.rewrites.base import Applied, Rewrite, apply
from liteconform.deploy.fix.verify import carried
from liteconform.judging.units import neighbours, units
from liteconform.model.case import Case
from liteconform.results import Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec

_MOST_ROUNDS = 8
_MOST_PASSES = 40
_FLOAT = (floats.to_float,)
_PLAIN = (*SAFE, constants.known_shapes, constants.constant_subgraphs, constants.float_weights, floats.to_float)
_LAST_RESORTS = (_FLOAT, _PLAIN, (*_PLAIN, sizes.fixed_sizes), (*_PLAIN, sizes.fixed_sizes, floats.float_interface))
"""For a model that still fails when no single operator can be mended. Each is applied wherever it can be."""
_ANSWERS = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.WRONG)


@dataclass(frozen=True)
class Plan:
    case: Case
    steps: Sequence[tuple[Case, Applied]] = ()
    """Each rewrite, with the case that it was applied to."""
    findings: dict[RuntimeSpec, Findings] = field(default_factory=dict)
    incurable: dict[RuntimeSpec, Sequence[Trouble]] = field(default_factory=dict)

    @property
    def failing(self) -> list[RuntimeSpec]:
        return [spec for spec, found in self.findings.items() if not found.right]

    def then(self, rewrite: Rewrite, cures: Cures | None = None) -> "Plan":
        """With a rewrite at the forms that `cures` give it, or with no `cures` wherever it applies."""
        graph = self.case.graph
        if cures is not None and not any(each is rewrite for _, each in cures):
            return self
        ops = rewrite.targets(graph)
        if cures is not None:
            wanted = {unit.op for unit in units(graph) if (form(unit), rewrite) in cures}.intersection(ops)
            ops = [op for op in ops if op in wanted or (wanted and rewrite.everywhere)]
        if not ops:
            return self
        applied = apply(rewrite, graph, ops)
        plan = Plan(carried(self.case, applied), (*self.steps, (self.case, applied)))
        pins = rewrite.fixes_sizes and any(tensor.resizable for op in ops for tensor in (*op.given, *op.outputs))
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
        return any(candidates(graph, unit.op) for unit in every if unit.op.index in blamed or len(every) == 1)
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
        incurable = {spec: troubles for each in own.values() for spec, troubles in each.incurable.items()}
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

        return replace(max(tried, key=merit), incurable={s: tried[-1].findings[s].troubles for s in tried[-1].failing})

    def _attempts(self, case: Case, specs: Sequence[RuntimeSpec]) -> Iterator[Plan]:
        self._progress(f"Checking the model on {', '.join(map(str, specs))}")
        yield self.checked(Plan(case), specs)
        base = Plan(case).then(sizes.inferred_shapes(case, self._examine.engine.kernel_sets))
        search = CureSearch(self._examine, specs)
        for everywhere in ((), *_LAST_RESORTS):
            start, cures = reduce(Plan.then, everywhere, base), Cures()
            for _ in range(_MOST_ROUNDS):
                yield (plan := self.checked(start.cured(cures), specs))
                more, stuck = self._more_cures(search, plan, cures)
                if not more:
                    break
                cures |= more
                self._progress(f"Checking again with: {', '.join(sorted({rewrite.name for _, rewrite in cures}))}")
            if stuck and stuck.alone and not _is_quantised(stuck):
                return

    def _more_cures(self, search: CureSearch, plan: Plan, cures: Cures) -> tuple[Cures, Trouble | None]:
        """And a trouble that has none. If that is a quantised operator's, no others are worth having."""
        troubles = [trouble for found in plan.findings.values() for trouble in found.troubles]
        more, stuck = Cures(), None
        for trouble in sorted(troubles, key=lambda each: (not _is_quantised(each), not each.alone)):
            found = self._cure(search, trouble, cures) - cures
            if not found and _is_quantised(trouble):
                return Cures(), trouble
            more, stuck = more | found, stuck if found or (stuck and stuck.alone) else trouble
        return more, stuck

    def _cure(self, search: CureSearch, trouble: Trouble, cures: Cures) -> Cures:
        if trouble.alone:  # cut out, it keeps the shapes that it had, so folding those can only be tried on the whole
            foldable = (unit for unit in trouble.units if ranks.four_axes.applies(unit.graph, unit.op))
            return search.cure(trouble) or for_all(foldable, ranks.four_axes)
        # It is right alone, so only the whole model can tell what helps. Its neighbours may be the true cause.
        first = trouble.units[0]
        near = [*trouble.units, *(unit for side in neighbours(first, units(first.graph)) for unit in side)]
        if _is_quantised(trouble):
            return for_all(
                (unit for unit in trouble.units if floats.to_float.applies(unit.graph, unit.op)), floats.to_float
            )
        guesses = (for_all([unit], rewrite) for unit in near for rewrite in candidates(unit.graph, unit.op))
        return next((guess for guess in guesses if not guess <= cures), set())
