"""reproduce.py: bare calls to the runtime, and a check of what they return."""

import io
import zipfile
from typing import Literal, TypeAlias

import jinja2
import numpy as np

from liteconform.adapters.compiled_model import KERNEL_MODES, XNNPACK_FLOAT16
from liteconform.adapters.iree import flags_for
from liteconform.adapters.onnxruntime import LEVELS
from liteconform.adapters.openvino import PRECISIONS
from liteconform.adapters.tflite import RESOLVERS
from liteconform.adapters.tvm import target_for
from liteconform.model.case import Case
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import Main, is_whole_model
from liteconform.results import CHOICE, Result
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.catalog import is_built_in
from liteconform.runtimes.interface import interface_of
from liteconform.runtimes.process import sources_for
from liteconform.runtimes.spec import RuntimeSpec

Check: TypeAlias = Literal["expected", "observed", "form"]
"""What values are held against: the one right answer, the wrong one that was seen, or nothing."""

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("liteconform.suite.reproduce"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["python"] = ascii


def script_files(
    case: Case,
    spec: RuntimeSpec,
    check: Check,
    failing: int,
    seconds: float,
    cap_mib: int = 0,
    fell_back: bool = False,
    converted: Conversion | None = None,
) -> dict[str, bytes]:
    """For a runtime from outside, or a command, the adapter's own source stands in for the bare calls.

    `cap_mib` is for a fault that would otherwise take all the memory of its reader's machine. `fell_back` is for a
    model of which a GPU took only a part. `converted` is the host's conversion for an emulated processor, which the
    script then loads, so that it needs no converter there.
    """
    built_in, interface = is_built_in(spec.adapter) and spec.name != "command", interface_of(case.graph)
    script = _TEMPLATES.get_template("reproduce.py.jinja").render(
        calls=f"calls/{spec.name if built_in else 'outside'}.jinja",
        module=spec.adapter.__module__ if is_built_in(spec.adapter) else "liteconform.adapters.outside",
        adapter=spec.adapter.__name__,
        settings=spec.effective,
        resolvers=RESOLVERS,
        kernel_modes=KERNEL_MODES,
        levels=LEVELS,
        iree_flags=flags_for(spec.effective),
        tvm_target=target_for(spec.effective) if spec.name == "tvm" else None,
        hints=PRECISIONS,
        xnnpack_float16=XNNPACK_FLOAT16,
        converted=converted and converted.file,
        fell_back=fell_back,
        inputs=[tensor.name for tensor in case.graph.inputs],
        outputs=[tensor.name for tensor in case.graph.outputs],
        input_keys=[*case.graph.input_keys],
        output_keys=[*case.graph.output_keys],
        steps=[
            (t.steps.scale, t.steps.zero_point) if t.steps else None
            for t in case.graph.outputs
            if spec.adapter.real_outputs
        ],
        input_info=interface.input_info,
        output_info=interface.output_info,
        runs=len(case.inputs),
        paired=built_in and spec.adapter.pairs_complex and any(t.dtype == "complex64" for t in case.graph.tensors),
        resized=case.is_resized,
        malformed=case.twin is not None,
        cap_mib=cap_mib,
        check=check,
        failing=failing,
        seconds=round(seconds * len(case.inputs) + 60),  # with time to import the runtime's libraries
    )
    files = {"reproduce.py": script.encode()} | ({converted.file: converted.content} if converted else {})
    return files | ({} if built_in else {"adapter.zip": _zipped(spec)})


def _zipped(spec: RuntimeSpec) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for module, source in sources_for(spec.adapter).items():
            if module.rpartition(".")[0] != "liteconform.runtimes.worker" or module.endswith(".conventions"):
                is_package = any(other.startswith(f"{module}.") for other in sources_for(spec.adapter))
                archive.writestr(module.replace(".", "/") + ("/__init__.py" if is_package else ".py"), source)
    return content.getvalue()


def check_for(case: Case, result: Result) -> Check:
    """Where several answers are legal, a mended runtime may well give another one than the expected."""
    main = Main.of(case)
    if main and not is_whole_model(case) and all(map(main.entry.has_one_answer, main.calls())):
        return "expected"
    if not result.problems or result.problems[0].kind in ("shape", "dtype"):
        return "form"
    # Values that are no candidate's may be stale memory, which wouldn't be seen twice.
    return "observed" if is_whole_model(case) or result.problems[-1].rule == CHOICE else "expected"


def observed(case: Case, index: int, actual: tuple[Array, ...], expected: Arrays) -> Arrays:
    """A wrong answer, with NaN in the slots that either it or the expected one doesn't count."""
    keys, main = case.graph.output_keys, Main.of(case)
    seen = {key: value.astype(np.float64) for key, value in zip(keys, actual, strict=True)}
    for outputs in (actual, [expected[key] for key in keys]) if main else ():
        assert main
        for tensor, counted in zip(main.outputs, main.entry.counted(main.call(index, None, outputs)), strict=True):
            key = keys[case.graph.outputs.index(tensor)]
            seen[key] = np.where(counted, seen[key], np.nan)
    return seen
