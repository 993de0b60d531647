"""report.md: a bug report that is ready to paste."""

import importlib.metadata
import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from liteconform.model.case import Case
from liteconform.model.tensors import Tensor, Values
from liteconform.operators.describe import Main, describe
from liteconform.reports.escape import block, text
from liteconform.reports.text import explain, label, printable, summary
from liteconform.results import Expect, KnownInfo, Result, RuntimeInfo, without_places
from liteconform.runtimes.catalog import adapter_named

_MOST_SHOWN = 40
_TITLE_CHARS = 140


def bug_report(case: Case, result: Result, runtime: RuntimeInfo, known: Sequence[KnownInfo]) -> str:
    # Where it ran is nobody else's business.
    settings = without_places(runtime.settings)
    main = Main.of(case)
    what = "; ".join(each.title for each in known) or summary(result)
    title = f"{main.op.name}: {what}" if main else what
    packages = ", ".join(f"{name} {version}" for name, version in runtime.packages.items())
    parts = [
        "# " + text(title if len(title) <= _TITLE_CHARS else f"{title[:_TITLE_CHARS]} [...]"),
        "## What happens",
        block(explain(replace(result, settings=settings, rerun=""))),
        text(_expectation(case, main)),
        text(runtime.remark),
        text(case.why),
        *(text(f"Likely cause, in {each.component}: {each.cause}") for each in known if each.cause),
        *(text(f"Workaround: {each.workaround}") for each in known if each.workaround),
        "## To reproduce",
        f"In the attached folder, under Python {'.'.join(runtime.python.split('.')[:2])}:",
        text(_on_arm(runtime)),
        block(printable(f"{_install_command(runtime)}\npython reproduce.py")),
        "It prints the expected and the actual outputs, and exits non-zero while the fault is there.",
        "## The model",
        block(printable("\n".join(_model(case, main, case.values(result.input or 0))))),
        "## Versions",
        "\n".join(
            f"- {text(line)}"
            for line in (
                f"{label(runtime.name, runtime.version, settings)}: {packages}",
                f"Python {runtime.python} on {runtime.platform}, {runtime.cpu} ({' '.join(runtime.cpu_features)})",
                runtime.device,
                f"Found with liteconform {importlib.metadata.version('liteconform')}",
            )
            if line
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _on_arm(runtime: RuntimeInfo) -> str:
    cpu = runtime.settings.get("cpu")
    return f"Use a board with a {cpu}, or a Python for Arm under `qemu-aarch64 -cpu {cpu}`." * runtime.emulated


def _expectation(case: Case, main: Main | None) -> str:
    if case.twin:
        return "The model is malformed and TFLite rejects it, so a refusal is expected."
    info, allowed = describe(case), "Rounding is allowed for, and slots past an output's count aren't compared."
    if main and info.expect == Expect.ANSWER_OR_REFUSAL:
        titles = (main.entry.extension_titles.get(tag, tag) for tag in main.entry.extensions(info.properties))
        return (
            f"TFLite itself refuses this model ({', '.join(titles).lower()}), so a refusal would be fine. The fault is "
            "to take it and not answer rightly. The expected values are those of TFLite's kernel for each image by "
            f"itself, on real numbers. {allowed}"
        )
    return f"The expected values follow TFLite's built-in kernel on one thread. {allowed}"


def _install_command(runtime: RuntimeInfo) -> str:
    """At the versions that showed the fault. A runtime may report its version under another name than pip's."""
    adapter = adapter_named(runtime.name)
    if runtime.is_arm and adapter.arm_packages and not adapter.packages:
        return shlex.join(["apt-get", "install", *adapter.arm_packages])
    if not adapter.packages:
        return adapter.install_command or "pip install numpy"
    packages = adapter.packages
    if runtime.emulated and adapter.name == "tflite":  # whose wheel for x86-64 has another name
        packages = adapter.arm_packages
    versions = runtime.packages | {packages[0]: runtime.version}
    pins = [
        f"{name}=={version}" if (version := versions.get(name) or versions.get(name.removesuffix("-cpu"))) else name
        for name in packages
    ]
    if runtime.name == "opencv":  # whose wheels have a fourth number, for the build
        pins[0] += ".*"
    return shlex.join(["pip", "install", *pins, "numpy"])


def _model(case: Case, main: Main | None, inputs: Values) -> list[str]:
    lines = [", ".join(op.name for op in case.graph.operators[:_MOST_SHOWN])]
    for key, value in main.entry.written_options(main.op).items() if main else ():
        lines.append(f"  {key} = {value:.7g}" if isinstance(value, float) else f"  {key} = {value}")
    constants = [tensor for tensor in (main.op.given if main else ()) if tensor.data is not None]
    for tensor in (*case.graph.inputs, *constants):
        values = inputs[tensor.index] if tensor.index in inputs else tensor.constant()
        shown = ", ".join(map(str, values.flat)) if values.size <= _MOST_SHOWN else "..."
        lines.append(f"{'input' if tensor.index in inputs else 'constant'} {_tensor(tensor)}: {shown}")
    return lines + [f"output {_tensor(tensor)}, as declared" for tensor in case.graph.outputs]


def _tensor(tensor: Tensor) -> str:
    words = f"{tensor.label} {tensor.dtype} {'with no shape' if tensor.shape is None else [*tensor.shape]}"
    if not (steps := tensor.quantisation):
        return words
    scales = ", ".join(f"{scale:.7g}" for scale in steps.scales[:_MOST_SHOWN])
    along = f" along axis {steps.axis}" if steps.per_channel else ""
    return f"{words} (scale {scales}{along}, zero point {steps.zero_point})"
