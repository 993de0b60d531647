"""Runs a model on LiteRT's kernel sets: XNNPACK, the optimised kernels and the reference kernels."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from liteconform.errors import HarnessError, InputError
from liteconform.model.case import Case, Outcome
from liteconform.results import Verdict

Probe: TypeAlias = Callable[[Case], Outcome]
"""Runs a model on some runtime."""
KernelSets: TypeAlias = Mapping[str, Probe]
"""By name, with the default first and the reference kernels last."""
_ADVICE: dict[str | None, str] = {"seconds": "; give a longer --timeout", "memory": "; give a larger --memory"}


def answers(case: Case, kernel_sets: KernelSets) -> Iterator[tuple[str, Outcome]]:
    """Yield the name and the outcome of each kernel set that runs a model. Raise InputError if none does.

    A set that fails for want of time or memory isn't passed over, or allowances would depend on the machine.
    """
    failures = []
    for name, run in kernel_sets.items():
        outcome = run(case)
        if not (failure := outcome.failure):
            yield name, outcome
        elif failure.verdict in (Verdict.REFUSED, Verdict.CRASH) and not (
            failure.exceeded or failure.signal == "SIGKILL"
        ):
            failures.append(failure)
        else:
            raise HarnessError(
                f"{case.id}: LiteRT, which runtimes are compared with, didn't finish: {failure.message}"
                + _ADVICE.get(failure.exceeded, "")
            )
    if len(failures) == len(kernel_sets):
        raise InputError(
            f"{case.id}: LiteRT can't run this model, so there is nothing to compare with: {failures[0].message}"
        )


def first_answer(case: Case, kernel_sets: KernelSets) -> Outcome:
    """Return the outcome on the first kernel set that runs a model."""
    return next(answers(case, kernel_sets))[1]


def plainest_first(kernel_sets: KernelSets) -> KernelSets:
    return dict(reversed([*kernel_sets.items()]))
