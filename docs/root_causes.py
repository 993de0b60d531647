"""Counts the root causes in reports/known, for benchmarks.md."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from liteconform.judging.known.entries import Deviation, read_known
from liteconform.operators.describe import describe
from liteconform.results import CaseInfo, Expect
from liteconform.suite.built import built
from liteconform.suite.load import selected
from liteconform.support.files import BUNDLED_KNOWN

ROWS = {
    "TFLite and LiteRT": ("tflite", "litert"),
    "ONNX Runtime and tf2onnx": ("onnxruntime",),
    "TVM": ("tvm",),
    "MNN": ("mnn",),
    "Arm NN": ("armnn",),
    "Samsung ONE": ("one",),
    "TFLite Micro": ("tflm",),
    "OpenVINO": ("openvino",),
    "OpenCV": ("opencv",),
    "IREE and the TOSA converter": ("iree",),
    "A runner": ("command",),
}
COLUMNS = ("Wrong", "Crash", "Refused", "Odd shape tensors", "Extensions", "Malformed")
"""A cause goes in the first that fits it."""
WRONG, CRASH, REFUSED, ODD_SHAPE, EXTENSION, MALFORMED = range(len(COLUMNS))


def columns_of(entry: Deviation, cases: Sequence[CaseInfo]) -> Iterator[int]:
    """One for each case that its `when` covers or, if there is none, its `sometimes`."""
    possible = [case for case in cases if entry.covers_case(case.properties)]
    if not possible:
        raise ValueError(f"{entry.id} covers no case of the suite")
    for case in [case for case in possible if entry.covers_case(case.properties, surely=True)] or possible:
        if case.expect != Expect.ANSWER:
            yield MALFORMED if case.expect == Expect.REFUSAL else EXTENSION
        elif case.properties.get("shape_tensor") == "ignored":
            yield ODD_SHAPE
        else:
            yield WRONG if "wrong" in entry.verdicts else REFUSED if entry.verdicts == ["refused"] else CRASH


def count(runtimes: Sequence[str], cases: Sequence[CaseInfo]) -> Counter[int]:
    """Runtimes that share their code give a cause the same id, after their own name."""
    causes: dict[str, set[int]] = defaultdict(set)
    for runtime in runtimes:
        for entry in read_known(BUNDLED_KNOWN, runtime):
            if not entry.fixed_in:
                causes[(entry.same_as or entry.id).removeprefix(f"{runtime}-")].update(columns_of(entry, cases))
    return Counter(min(columns) for columns in causes.values())


def text() -> str:
    cases = [describe(built(entry)) for entry in selected(None, "")]
    counts = {title: count(runtimes, cases) for title, runtimes in ROWS.items()}
    counts = {title: each for title, each in counts.items() if each}
    counts["All"] = total = sum(counts.values(), Counter())
    rows = [["Runtime", *COLUMNS, "All"]]
    for title, each in counts.items():
        rows.append([title, *(str(each[column]) for column in range(len(COLUMNS))), str(each.total())])
    header, *body = (f"| {' | '.join(row)} |" for row in rows)
    summary = (
        f"On ordinary valid models, **{total[WRONG] + total[CRASH]} root causes** give silent wrong answers "
        f"({total[WRONG]}) or crashes ({total[CRASH]}), and {total[REFUSED]} more give refusals."
    )
    return "\n".join([summary, "", header, "|---" * (len(COLUMNS) + 2) + "|", *body])
