"""Brings the results that earlier releases stored up to date, as they are read. The files are left as they are."""

import re
from typing import Any

from liteconform.results import CHOICE

_OPERATORS = {"use_regular_nms": "TFLite_Detection_PostProcess", "shape_tensor": "RESHAPE"}
"""The two operators that had cases before a case named its own, each by a property that only it had."""
_RULES = {
    r"anchor \d+, with score": CHOICE,
    r"num_detections is \S+, not a whole number": "count-range",
    r"num_detections is \d+, expected": "count",
    r"is not any anchor's box": "box",
    r"is not its anchor's box": "later-box",
    r"but anchor \d+ has": "score",
    r"class \S+ is not a whole number": "class",
    r"is listed twice": "class-twice",
    r"element \d+ is": "element",
}
"""The rule behind each message of the releases that stored none. Any other problem's rule is its kind."""


def migrate(tree: Any) -> None:
    """Update a run, or a line of a journal, as plain JSON values. What is damaged is left for the decoder to name."""
    for case in _records(tree, "cases", "case"):
        for properties in _records(case, "properties"):
            for name in _OPERATORS.keys() & properties.keys():
                properties.setdefault("operator", _OPERATORS[name])
    for result in _records(tree, "results", "result"):
        if (culprit := result.pop("culprit", None)) and not result.get("culprits"):
            result["culprits"] = [culprit]
        for culprit in _records(result, "culprits"):
            culprit["indices"] = culprit.get("indices") or [culprit.get("index")]
            culprit["verdict"] = culprit.get("verdict") or result.get("verdict")
        for owner in _records(result, "culprits", "sighting"):
            if owner.get("reproducer") and not owner.get("files"):
                owner["files"] = ["model.tflite", "report.md", "reproduce.py"]
        for problem in _records(result, "problems"):
            if "rule" not in problem:
                fitting = (rule for text, rule in _RULES.items() if re.search(text, str(problem.get("message"))))
                problem["rule"] = next(fitting, problem.get("kind", ""))


def _records(tree: Any, *keys: str) -> list[dict[str, Any]]:
    """Return the objects under these keys, each of which holds one object or a list of them."""
    values = [tree.get(key) for key in keys] if isinstance(tree, dict) else []
    members = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return [each for each in members if isinstance(each, dict)]
