"""Writes a reproducer's files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from liteconform.inputs.arrays import write_arrays
from liteconform.judging.engine import Engine
from liteconform.judging.expected import expected_outputs, legal_outputs
from liteconform.model.case import Case, Outcome
from liteconform.numerics.precision import precision
from liteconform.reports.text import label, summary
from liteconform.results import Result
from liteconform.runtimes.interface import as_given
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.reproduce import checks
from liteconform.suite.reproduce.report import bug_report
from liteconform.suite.reproduce.scene import scene_file
from liteconform.suite.reproduce.script import script_files
from liteconform.support.files import write_atomically


def write_reproducer(
    folder: Path,
    engine: Engine,
    spec: RuntimeSpec,
    case: Case,
    keys: Mapping[str, Any] | None,
    outcome: Outcome,
    result: Result,
) -> None:
    """`keys` are those that the case was made from. A model that was dropped in has none, and so gets no scene."""
    check, failing = "form" if case.twin else checks.check_for(case, result), result.input or 0
    expected = [] if case.twin else expected_outputs(engine.baseline(case))
    given = as_given(case, spec.adapter)
    arrays = {f"input_{index}": inputs for index, inputs in enumerate(given.inputs)}
    for index, answer in enumerate(expected):
        arrays[f"expected_{index}"] = answer
    with precision(half=spec.half):
        allowed = legal_outputs(engine.baseline(case), outcome.outputs) if check == "expected" else []
    for index, legal in enumerate(allowed):
        for end in ("low", "high"):
            ends = (getattr(interval, end) for interval in legal)
            arrays[f"{end}_{index}"] = dict(zip(case.graph.output_keys, ends, strict=True))
    if check == "observed" and failing >= len(outcome.outputs):  # this time it didn't live to answer
        check = "form"
    if check == "observed":
        arrays["observed"] = checks.observed(case, failing, outcome.outputs[failing], expected[failing])
    for name, content in arrays.items():
        write_arrays(folder / f"{name}.npz", content)

    report = bug_report(case, result, engine.info(spec), engine.known(result))
    runaway = result.failure and result.failure.exceeded == "memory"
    cap_mib = engine.limits.memory_mib if runaway else 0
    files = script_files(given, spec, check, failing, engine.limits.seconds, cap_mib, bool(outcome.notes))
    files |= {"model.tflite": given.model, "report.md": report.encode()}
    if keys is not None:
        why = case.why or f"On {label(result.runtime, result.version, {})}: {summary(result)}"
        files["scene.toml"] = scene_file(case.id.rpartition("/")[2], why, keys).encode()
    for name, data in files.items():
        write_atomically(folder / name, data)
