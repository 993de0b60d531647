"""A second trace, for a runtime that fuses operators otherwise once a model's tensors are exposed.

Its graph is taken as it has optimised it, and the model's tensors are found in that.
"""

from collections.abc import Callable, Sequence

from liteconform.errors import InputError
from liteconform.judging.converted.files import Host
from liteconform.judging.converted.model import Converted
from liteconform.judging.trace import Run
from liteconform.judging.whole import Examined
from liteconform.model.case import Case, Outcome


def retraced(host: Host, case: Case, content: bytes, run: Run, examine: Callable[[Run], Examined]) -> Examined | None:
    """None unless that is linked to the model as it is, and any fault lies in what the runtime itself computed."""
    try:
        file = Converted(host, case, content, {})
    except InputError:  # as where its outputs have no names
        return None

    def closer(model: bytes, indices: Sequence[int]) -> Outcome:
        return run(model, indices) if model == case.model else file.trace(case.only(indices))

    judgement, _, faults = found = examine(closer)
    sure = not faults or any(fault.unit.op.index not in file.doubts for fault in faults)
    return found if sure and judgement.trace and judgement.trace.link != "none" else None
