"""A cross-runtime conformance harness for .tflite SSD detectors.

The names in `__all__`, here and in `liteconform.adapters`, are the public API. Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from liteconform.api import check_model, convert_model, judge_model
    from liteconform.errors import InputError
    from liteconform.judging.session import Session
    from liteconform.model.case import Case
    from liteconform.operators.detection.postprocess import postprocess
    from liteconform.results import Result, Status, Verdict
    from liteconform.suite.generate import ssd_model
    from liteconform.suite.load import load_suite
    from liteconform.testing.assertions import assert_conforms, assert_outputs, assert_safe

__all__ = [
    "Case",
    "InputError",
    "Result",
    "Session",
    "Status",
    "Verdict",
    "assert_conforms",
    "assert_outputs",
    "assert_safe",
    "check_model",
    "convert_model",
    "judge_model",
    "load_suite",
    "postprocess",
    "ssd_model",
]

_HOMES = (
    *("errors", "results", "model.case", "operators.detection.postprocess"),
    *("suite.generate", "suite.load", "judging.session", "testing.assertions", "api"),
)


def __getattr__(name: str) -> Any:
    """Imports on first use, since pytest loads this module, with the plugin, wherever it is installed."""
    if name in __all__:
        for home in _HOMES:
            if found := getattr(importlib.import_module(f"{__name__}.{home}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
