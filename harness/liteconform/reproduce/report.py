"""report.md: a bug report that is ready to paste."""

import importlib.metadata
from collections.abc import Sequence

from msgspec.structs import replace

from liteconform.case import Case
from liteconform.detection.detector import Detector
from liteconform.detection.options import decode
from liteconform.judging.subjects import subject_of
from liteconform.model.tensors import Arrays, Tensor
from liteconform.reports.escape import block, text
from liteconform.reports.text import explain, label, printable, summary
from liteconform.results import KnownInfo, Result, RuntimeInfo, without_places

_MOST_SHOWN = 40
_TITLE_CHARS = 140


def bug_report(case: Case, result: Result, runtime: RuntimeInfo, known: Sequence[KnownInfo]) -> str:
    # Where it ran is nobody else's business.
    settings = without_places(runtime.settings)
    subject = subject_of(case.graph)
    what = "; ".join(each.title for each in known) or summary(result)
    title = f"{subject.op.name}: {what}" if subject else what
    packages = ", ".join(f"{name} {version}" for name, version in runtime.packages.items())
    expectation = (
        "The model is malformed and TFLite rejects it, so a refusal is expected."
        if case.twin
        else "The expected values are those of TFLite's built-in kernel on one thread, applied to each image. "
        "Slots past num_detections aren't compared."
    )
    parts = [
        "# " + text(title if len(title) <= _TITLE_CHARS else f"{title[:_TITLE_CHARS]} [...]"),
        "## What happens",
        block(explain(replace(result, settings=settings, rerun=""))),
        text(expectation),
        text(case.why),
        *(text(f"Likely cause, in {each.component}: {each.cause}") for each in known if each.cause),
        *(text(f"Workaround: {each.workaround}") for each in known if each.workaround),
        "## To reproduce",
        "Run `python reproduce.py` from the attached folder. It prints the expected and the actual outputs, and exits "
        "non-zero while the fault is there.",
        "## The model",
        block(printable("\n".join(_model(case, case.inputs[result.input or 0])))),
        "## Versions",
        "\n".join(
            f"- {text(line)}"
            for line in (
                f"{label(runtime.name, runtime.version, settings)}: {packages}",
                f"Python {runtime.python} on {runtime.platform}",
                f"Found with liteconform {importlib.metadata.version('liteconform')}",
            )
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _model(case: Case, inputs: Arrays) -> list[str]:
    lines = [", ".join(op.name for op in case.graph.operators[:_MOST_SHOWN])]
    if detector := Detector.find(case.graph):
        written = decode(detector.op.custom_options).items()
        lines += [
            f"  {key} = {value:.7g}" if isinstance(value, float) else f"  {key} = {value}" for key, value in written
        ]
    subject = subject_of(case.graph)
    if subject and (new_shape := getattr(subject.op.options, "newShape", None)) is not None:
        lines.append(f"  new_shape = {[*map(int, new_shape)]}")
    constants = [t for t in (subject.op.inputs if subject else ()) if t and t.data is not None]
    for tensor in (*case.graph.inputs, *constants):
        values = inputs[tensor.name] if tensor.name in inputs else tensor.constant()
        shown = ", ".join(map(str, values.flat)) if values.size <= _MOST_SHOWN else "..."
        lines.append(f"{'input' if tensor.name in inputs else 'constant'} {_tensor(tensor)}: {shown}")
    return lines + [f"output {_tensor(tensor)}, as declared" for tensor in case.graph.outputs]


def _tensor(tensor: Tensor) -> str:
    steps = tensor.quantisation
    quantised = f" (scale {steps.scale:.7g}, zero point {steps.zero_point})" if steps else ""
    return f"{tensor.name} {tensor.dtype} {'with no shape' if tensor.shape is None else [*tensor.shape]}{quantised}"
