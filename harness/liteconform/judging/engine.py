"""`Engine`: the one way to a result, for the command line, Python, pytest and tox."""

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from liteconform.errors import HarnessError, InputError, UnavailableError
from liteconform.inputs.own import Feed, Inputs, signature_case
from liteconform.judging.collect import blank, collect
from liteconform.judging.decide import decide
from liteconform.judging.evidence import Evidence, doubted
from liteconform.judging.known.entries import Deviation
from liteconform.judging.lab import Lab
from liteconform.judging.packs import Packs
from liteconform.judging.runtime import Runtime
from liteconform.judging.targets import Captured, Target
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import other_signatures
from liteconform.operators.describe import validate
from liteconform.results import Failure, Judgement, Result, Status, Verdict
from liteconform.runtimes.catalog import is_built_in
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support.exhaustion import exhausted
from liteconform.support.files import cache_root

_WRONG_IN_A_PACK = "Its answer was wrong when it ran in one graph with other cases, so it was judged again by itself."
_RIGHT_ONLY_ALONE = (
    "its answer was wrong in a process that other cases may have used, and right in a fresh one, so either the fault "
    "comes and goes or an earlier case did damage. `run --isolate` tells which"
)


class Engine(Lab):
    """Collects evidence from targets. Whatever a target does is evidence; only bad input raises."""

    def judge(self, case: Case, spec: RuntimeSpec, entries: Sequence[Deviation] | None = None) -> Result:
        """Run a case on a runtime and judge its answers. `entries` replace the known deviations."""
        return decide(self.examine(case, Runtime(self, spec, self.in_force(spec) if entries is None else entries)))

    def judge_quickly(self, case: Case, spec: RuntimeSpec, fellows: Callable[[], Sequence[Case]] = tuple) -> Result:
        """Judge a case of the suite in one graph with its `fellows`, or else in a process that other cases have used.

        If that gives anything new, it is judged again alone. A case that is malformed, or known to crash or to corrupt
        memory, is only ever judged alone.
        """
        target = Runtime(self, spec, self.in_force(spec), shared=spec.adapter.shares_process)
        is_outside = not is_built_in(spec.adapter)  # a subclass may keep state, or treat a pack otherwise
        if is_outside or case.twin or case.seed is None or target.expectation(case).may_crash:
            return self.judge(case, spec)
        notes: tuple[str, ...] = ()
        with suppress(HarnessError):  # which judging it alone will meet too, and report
            if packed := self._packs.outcome(case, target, fellows):
                result = decide(self.once(case, replace(target, answered=packed)))
                if result.status == Status.EXPECTED:
                    return result
                notes = (_WRONG_IN_A_PACK,) if result.verdict == Verdict.WRONG else ()
        evidence = self._in_a_used_process(case, target) if target.shared else self.examine(case, target)
        return decide(replace(evidence, notes=(*evidence.notes, *notes)))

    def judge_captured(self, case: Case, outcome: Outcome) -> Result:
        """Judge a case's answers that were made elsewhere."""
        return decide(self.examine(case, Captured(self, outcome)))

    def verdict(self, case: Case, spec: RuntimeSpec) -> Verdict:
        """Return the verdict of one run of a case's first signature, which isn't confirmed."""
        return decide(self.once(case, Runtime(self, spec))).verdict

    def examine(self, case: Case, target: Target, is_own: bool = False, confirm: bool = True) -> Evidence:
        """Return the evidence on each of a model's signatures. Any but the first is run as a model of its own."""
        first = self._confirmed(case, target, is_own) if confirm else self.once(case, target, is_own)
        if first.failure and first.failure.verdict in (Verdict.ERROR, Verdict.UNAVAILABLE):
            return first
        signatures = {name: self._signature(case, name, target, is_own) for name in other_signatures(case.model)}
        return replace(first, signatures=signatures) if signatures else first

    def once(self, case: Case, target: Target, is_own: bool = False) -> Evidence:
        """Return the evidence from one run of a model's first signature."""
        started = time.monotonic()
        try:
            evidence = collect(case, target, is_own)
            if case.twin and evidence.failure and evidence.failure.verdict == Verdict.REFUSED:
                evidence = replace(evidence, twin_runs=self._runs_twin(case.twin, target))
        except InputError:
            raise
        except Exception as error:  # our own fault costs one case too, and is never laid at the runtime's door
            verdict = Verdict.UNAVAILABLE if isinstance(error, UnavailableError) else Verdict.ERROR
            lack = exhausted(error, [cache_root()])
            log = "" if lack or isinstance(error, HarnessError) else traceback.format_exc()
            failure = Judgement(verdict=verdict, failure=Failure(verdict, None, lack or str(error) or repr(error), log))
            evidence = replace(blank(case, target, is_own), failure=failure)
        return replace(evidence, seconds=time.monotonic() - started)

    def _in_a_used_process(self, case: Case, target: Runtime) -> Evidence:
        first = self.examine(case, target, confirm=False)
        result = decide(first)
        if result.status in (Status.EXPECTED, Status.KNOWN, Status.MOOT):
            return first
        alone = self.examine(case, replace(target, shared=False, refresh=True))
        if result.verdict == Verdict.WRONG and decide(alone).verdict == Verdict.PASS:
            return replace(blank(case, target, False), failure=doubted("unsteady", _RIGHT_ONLY_ALONE))
        return alone

    def _confirmed(self, case: Case, target: Target, is_own: bool) -> Evidence:
        """Return the evidence from one run, and repeat that with a new conversion in a fresh process if it is news."""
        validate(case)
        first = self.once(case, target, is_own)
        result = decide(first)
        if result.status not in (Status.NEW, Status.UNEXPECTED_PASS) or not isinstance(target, Runtime):
            return first
        if result.trace and all(culprit.alone == Verdict.WRONG for culprit in result.culprits):
            return first  # a trace is a second run, and each culprit's model of its own a third
        second = self.once(case, replace(target, refresh=result.cached), is_own)
        again = decide(second)
        if (again.verdict, again.status) == (result.verdict, result.status):
            return first
        # A fault that comes and goes is still a fault, but one slow run or one kill may be the machine's doing.
        killed = result.failure and result.failure.signal == "SIGKILL" and not result.problems
        is_luck = (killed and not (result.failure and result.failure.exceeded)) or result.verdict == Verdict.TIMEOUT
        kept = second if is_luck or result.status == Status.UNEXPECTED_PASS else first
        return replace(kept, repeated=(result.verdict, again.verdict))

    def _signature(self, case: Case, name: str, target: Target, is_own: bool) -> Evidence:
        reason = "there is no way here to run it"
        if isinstance(target, Runtime):
            try:
                other = signature_case(case, name)
                evidence = self._confirmed(other, replace(target, file=None), is_own)
                given = other.inputs.feed if isinstance(other.inputs, Inputs) else Feed()
                noise = [] if given.photos or given.arrays else ["No input fits it, so seeded noise was used."]
                return replace(evidence, notes=(*evidence.notes, *noise))
            except InputError as error:
                reason = f"it couldn't be checked: {error}"
        return replace(blank(case, target, is_own), failure=doubted("signature", reason))

    @cached_property
    def _packs(self) -> Packs:
        return Packs()

    @cached_property
    def _twins_that_run(self) -> set[tuple[RuntimeSpec | None, str]]:
        return set()  # many malformed models have the same twin

    def _runs_twin(self, twin: Case, target: Target) -> bool:
        if isinstance(target, Captured):
            return target.twin_runs
        key = target.spec, twin.hash
        if key not in self._twins_that_run and target.run(twin, range(len(twin.inputs))).failure is None:
            self._twins_that_run.add(key)
        return key in self._twins_that_run
