"""The kinds of model that people ship, each with the operators that it is made of."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from liteconform.operators.detection import DETECTION
from liteconform.reports.columns import Column
from liteconform.reports.operators import Row
from liteconform.reports.scores import FAULTS, Grade, Score
from liteconform.results import CaseInfo, Expect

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
_INT8 = ("int8", "int8-per-channel")
_IN_FLOAT = (DETECTION.name, "QUANTIZE")
"""An int8 model gives these float32."""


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
        """Return the worst outcome of each operator that was run."""
        counts = {name: Score.of(column, cases).counts for name, cases in self.operators.items()}
        order = (*FAULTS, Grade.ERROR, Grade.UNAVAILABLE, Grade.RIGHT)
        return {name: worst for name in counts if (worst := next((each for each in order if counts[name][each]), None))}

    def score(self, column: Column) -> Score:
        return Score(Counter(self.grades(column).values()))


def kinds(rows: Sequence[Row]) -> list[Kind]:
    """Return each kind that has cases of at least half its operators, since fewer would say little of it."""
    found = []
    for family, shared in _FAMILIES.items():
        for number, names in (("float", shared), ("int8", (*shared, "QUANTIZE", "DEQUANTIZE"))):
            operators: dict[str, list[CaseInfo]] = {}
            for row in (each for each in rows if each.operator in names):
                if row.types in (("float32",) if number == "float" or row.operator in _IN_FLOAT else _INT8):
                    operators.setdefault(row.operator, []).extend(filter(_is_usual, row.cases))
            if 2 * len(operators) >= len(names):
                found.append(Kind(f"kind:{family.lower()}-{number}", f"{family}, {number}", operators))
    return found


def _is_usual(case: CaseInfo) -> bool:
    """Tell whether a case is valid, and has neither a shape tensor nor a rank that no exporter writes."""
    rank = case.properties.get("output_rank", 0)
    is_odd = case.properties.get("shape_tensor") == "ignored" or (isinstance(rank, int) and rank > 6)
    return case.expect == Expect.ANSWER and not is_odd
