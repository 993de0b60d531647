"""The kinds of model that people ship, each with the operators that it is made of."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from liteconform.operators.detection import DETECTION
from liteconform.reports.columns import Column
from liteconform.reports.operators import Row, operator_rows
from liteconform.reports.scores import FAULTS, Grade, Score
from liteconform.results import CaseInfo, Expect, Run

_SHARED = ("CONV_2D", "ADD", "MUL", "LOGISTIC", "RESHAPE", "CONCATENATION")
_FAMILIES = {
    "SSD": (*_SHARED, "DEPTHWISE_CONV_2D", "HARD_SWISH", "MEAN", "PACK", DETECTION.name),
    "YOLO": (
        *(*_SHARED, "DEPTHWISE_CONV_2D", "SUB", "PAD", "MAX_POOL_2D", "RESIZE_NEAREST_NEIGHBOR"),
        *("SLICE", "STRIDED_SLICE", "TRANSPOSE", "SOFTMAX"),
    ),
    "Transformer": (
        *(*_SHARED, "SUB", "DIV", "PAD", "MAX_POOL_2D", "SLICE", "TRANSPOSE", "SOFTMAX", "FULLY_CONNECTED"),
        *("BATCH_MATMUL", "MEAN", "SUM", "SQUARED_DIFFERENCE", "RSQRT", "GELU", "TOPK_V2", "GATHER_ND"),
    ),
}
_TYPES = {"float": ("float32",), "int8": ("int8", "int8-per-channel"), "uint8": ("uint8",)}
_IN_FLOAT = (DETECTION.name, "QUANTIZE")
"""An int8 model gives these float32."""
_FUSED = "its operators side by side"
"""This counts as one more operator, since a runtime may get each right and still fuse them wrongly."""


@dataclass(frozen=True)
class Kind:
    id: str
    title: str
    operators: dict[str, list[CaseInfo]]
    """The valid cases of each, in the type that this kind of model has it in."""

    @property
    def cases(self) -> list[CaseInfo]:
        return [case for cases in self.operators.values() for case in cases]

    def grades(self, column: Column) -> dict[str, Grade]:
        """Return the worst outcome of each operator, or nothing for a runtime that ran only some of the cases."""
        if any(case.id not in column.results for case in self.cases):
            return {}
        counts = {name: Score.of(column, cases).counts for name, cases in self.operators.items()}
        order = (*FAULTS, Grade.ERROR, Grade.UNAVAILABLE, Grade.RIGHT)
        return {name: worst for name in counts if (worst := next((each for each in order if counts[name][each]), None))}

    def score(self, column: Column) -> Score:
        return Score(Counter(self.grades(column).values()))


def kinds(run: Run) -> list[Kind]:
    """Return the kinds of model, or none for a part of the suite, in which they would look better than they are."""
    if run.core or run.selection:
        return []
    rows = operator_rows(run.cases)
    named = [(family, number) for family in _FAMILIES for number in _TYPES if number != "uint8" or family == "SSD"]
    found = [_kind(family, number, rows) for family, number in named]
    return [
        kind
        for kind, (family, _) in zip(found, named, strict=True)
        if 2 * len(kind.operators) >= len(_FAMILIES[family])
    ]


def _kind(family: str, number: str, rows: Sequence[Row]) -> Kind:
    names, types = {*_FAMILIES[family], *("QUANTIZE", "DEQUANTIZE") * (number == "int8")}, _TYPES[number]
    operators: dict[str, list[CaseInfo]] = defaultdict(list)
    for row in rows:
        wanted = _TYPES["float"] if number == "int8" and row.operator in _IN_FLOAT else types
        for case in filter(_is_usual, row.cases):
            if row.operator in names and row.types in wanted:
                operators[row.operator].append(case)
            elif (
                case.family == "company"
                and _listed(case, "operators") <= names
                and _listed(case, "input_dtype") <= {*types}
            ):
                operators[_FUSED].append(case)
    return Kind(f"kind:{family.lower()}-{number}", f"{family}, {number}", dict(operators))


def _listed(case: CaseInfo, name: str) -> set[str]:
    value = case.properties.get(name)
    return {*value} if isinstance(value, list) else set()


def _is_usual(case: CaseInfo) -> bool:
    """Tell whether a case is valid, and has neither a shape tensor nor a rank that no exporter writes."""
    rank = case.properties.get("output_rank", 0)
    is_odd = case.properties.get("shape_tensor") == "ignored" or (isinstance(rank, int) and rank > 6)
    return case.expect == Expect.ANSWER and not is_odd
