"""The verdict on a user's own model, which says more than that on a case of the suite."""

from msgspec.structs import replace

from liteconform.judging.calls import needs_backbone
from liteconform.judging.expected import visible_differences
from liteconform.model.case import Case
from liteconform.results import Result, Status, Verdict
from liteconform.running.engine import Engine
from liteconform.runtimes.spec import RuntimeSpec


def check_model(engine: Engine, case: Case, spec: RuntimeSpec) -> Result:
    """Any failure is traced to an operator, and a known deviation that doesn't show is no news."""
    result, outcome = engine.confirmed(case, spec, [entry.as_possible() for entry in engine.in_force(spec)])
    if result.status == Status.NOT_JUDGED:
        return result
    result = replace(result, marks=visible_differences(case, outcome, engine.backbone))
    return engine.located(case, spec, result) if result.verdict != Verdict.PASS and needs_backbone(case) else result
