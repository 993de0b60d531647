"""Writes a reproducer's files, for one fault or for each case of a suite that a runtime fails."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from liteconform.adapters.base import converts
from liteconform.errors import HarnessError
from liteconform.inputs.arrays import write_arrays
from liteconform.judging.baseline import expected_outputs, legal_outputs
from liteconform.judging.engine import Engine
from liteconform.judging.known.status import as_expected
from liteconform.model.case import Case, Outcome
from liteconform.numerics.precision import computing_in
from liteconform.operators.describe import describe
from liteconform.reports.text import label, printable, summary
from liteconform.results import Result, Status
from liteconform.runtimes.interface import as_given
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.load import FORMAT, list_suite
from liteconform.suite.reproduce import script
from liteconform.suite.reproduce.report import bug_report
from liteconform.suite.reproduce.script import script_files
from liteconform.support.files import BUNDLED_SUITE, folder_name, write_atomically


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
    check, failing = "form" if case.twin else script.check_for(case, result), result.input or 0
    expected = [] if case.twin else expected_outputs(engine.baseline(case))
    given = as_given(case, spec.adapter)
    arrays = {f"input_{index}": inputs for index, inputs in enumerate(given.inputs)}
    for index, answer in enumerate(expected):
        arrays[f"expected_{index}"] = answer
    with computing_in(spec.precision):
        allowed = legal_outputs(engine.baseline(case), outcome.outputs) if check == "expected" else []
    for index, legal in enumerate(allowed):
        for end in ("low", "high"):
            ends = (getattr(interval, end) for interval in legal)
            arrays[f"{end}_{index}"] = dict(zip(case.graph.output_keys, ends, strict=True))
    if check == "observed" and failing >= len(outcome.outputs):  # this time it didn't live to answer
        check = "form"
    if check == "observed":
        arrays["observed"] = script.observed(case, failing, outcome.outputs[failing], expected[failing])
    for name, content in arrays.items():
        write_arrays(folder / f"{name}.npz", content)

    report = bug_report(case, result, engine.info(spec), engine.known(result))
    runaway = result.failure and result.failure.exceeded == "memory"
    cap_mib = engine.limits.memory_mib if runaway else 0
    converted = engine.converted(spec, case)[1] if spec.is_emulated and converts(spec.adapter) else None
    files = script_files(given, spec, check, failing, engine.limits.seconds, cap_mib, bool(outcome.notes), converted)
    files |= {"model.tflite": given.model, "report.md": report.encode()}
    if keys is not None:
        why = case.why or f"On {label(result.runtime, result.version, {})}: {summary(result)}"
        files["scene.toml"] = scene_file(case.id.rpartition("/")[2], why, keys).encode()
    for name, data in files.items():
        write_atomically(folder / name, data)


def reproduce_failures(
    engine: Engine, spec: RuntimeSpec, cases: Sequence[Case], suite: Path | None, folder: Path
) -> Iterator[str]:
    """Each goes into its case's folder, under the runtime's name. Yields what there is to say."""
    engine.require(spec)
    keys, written = {entry.id: entry.keys for entry in list_suite(suite or BUNDLED_SUITE)}, 0
    for case in cases:
        result = engine.judge(case, spec)
        if result.status == Status.NOT_JUDGED:
            raise HarnessError(f"{case.id} couldn't be judged on {spec}: {summary(result)}")
        if not as_expected(result.verdict, describe(case).expect):
            home = folder / case.id / folder_name(label(result.runtime, result.version, result.settings))
            write_reproducer(home, engine, spec, case, keys.get(case.id), engine.run(spec, case), result)
            written += 1
            yield printable(f"Wrote a reproducer in {home}")
    if not written:
        yield printable(f"{spec} fails none of these, so there is nothing to reproduce.")


def scene_file(name: str, why: str, keys: Mapping[str, Any]) -> str:
    keys = dict(keys)
    inputs = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in keys.pop("inputs", ())]
    if len(inputs) == 1 and isinstance(inputs[0], dict):
        keys |= inputs[0]
    elif inputs:
        keys["inputs"] = inputs
    table = tomlkit.table()
    for key, value in ({"name": name} | ({"why": why} if why else {}) | keys).items():
        item = _inline(value)
        table[key] = item.multiline(True) if isinstance(value, list) and len(item.as_string()) > 100 else item
    return f"format = {FORMAT}\n\n[[case]]\n{table.as_string()}"


def _inline(value: Any, depth: int = 0) -> Any:
    """In a list of lists, 1.0 is written as 1. Elsewhere the type may matter."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(each) for key, each in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_inline(each, depth + 1) for each in value)
        return array
    whole = depth > 1 and isinstance(value, float) and value.is_integer() and abs(value) < 1e9
    return int(value) if whole and (value or math.copysign(1, value) > 0) else value
