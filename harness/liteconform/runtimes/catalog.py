"""The adapters that there are: ours, and any that an installed package offers through an entry point."""

import difflib
import importlib.metadata
import re
from collections.abc import Mapping
from functools import cache

from liteconform.adapters import Adapter
from liteconform.adapters.armnn import ArmnnAdapter
from liteconform.adapters.command import CommandAdapter
from liteconform.adapters.compiled_model import CompiledModelAdapter
from liteconform.adapters.iree import IreeAdapter, IreeRuntimeAdapter
from liteconform.adapters.mnn import MnnAdapter
from liteconform.adapters.one import OneAdapter
from liteconform.adapters.onnxruntime import OnnxruntimeAdapter
from liteconform.adapters.opencv import OpencvAdapter
from liteconform.adapters.openvino import OpenvinoAdapter
from liteconform.adapters.tflite import LitertAdapter, TfliteAdapter
from liteconform.adapters.tflm import TflmAdapter
from liteconform.adapters.tvm import TvmAdapter, TvmRuntimeAdapter
from liteconform.adapters.written_onnx import WrittenOnnxAdapter
from liteconform.errors import HarnessError, InputError

ENTRY_POINTS = "liteconform.adapters"
MAIN_FOUR = ("tflite", "onnxruntime", "tvm", "mnn")
FULL_MATRIX = (
    *(*MAIN_FOUR, "litert", "armnn", "one", "tflm", "openvino", "opencv", "iree"),
    *("litert:accelerator=cpu", "litert:accelerator=gpu", "tflite:threads=2", "litert:threads=2"),
)
_PROCESSORS = ("cortex-a53", "cortex-a76", "cortex-a710")
_ON_ARM = ("litert", "onnxruntime", "mnn", "openvino", "opencv", "armnn")
ARM_MATRIX = (
    *(f"{name}:cpu={cpu}" for cpu in _PROCESSORS for name in _ON_ARM),
    *(f"{name}:cpu=cortex-a76,precision=half" for name in ("litert", "mnn", "openvino", "armnn")),
)
GROUPS = {"all": FULL_MATRIX, "arm": ARM_MATRIX}
"""The names that stand for several runtimes."""
_BUILT_IN: tuple[type[Adapter], ...] = (
    *(TfliteAdapter, OnnxruntimeAdapter, TvmAdapter, MnnAdapter),
    *(LitertAdapter, ArmnnAdapter, OneAdapter, TflmAdapter, OpenvinoAdapter),
    *(OpencvAdapter, IreeAdapter, CommandAdapter),
)


def runtime_names() -> list[str]:
    return list(dict.fromkeys([*(adapter.name for adapter in _BUILT_IN), *sorted(_offered())]))


def is_built_in(adapter: type[Adapter]) -> bool:
    return adapter.__module__.startswith("liteconform.")


def adapter_named(name: str) -> type[Adapter]:
    """An outside adapter is imported only when it is asked for, so that a broken one harms no other."""
    for adapter in _BUILT_IN:
        if adapter.name == name:
            return adapter
    if name not in _offered():
        raise InputError(_no_such_runtime(name))
    point = _offered()[name]
    try:
        loaded = point.load()
    except Exception as error:
        raise HarnessError(f"the adapter {point.value} can't be imported: {error!r}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Adapter) and getattr(loaded, "name", None) == name):
        raise HarnessError(f"{point.value} must be a subclass of liteconform.adapters.Adapter with name = {name!r}")
    return loaded


def adapter_for(adapter: type[Adapter], settings: Mapping[str, object]) -> type[Adapter]:
    """LiteRT has two APIs under one name."""
    if adapter not in (LitertAdapter, CompiledModelAdapter):
        return adapter
    return LitertAdapter if settings.get("accelerator", "none") == "none" else CompiledModelAdapter


def without_converter(adapter: type[Adapter]) -> type[Adapter]:
    """Return the adapter that runs a runtime's files where only its `arm_packages` are installed."""
    lighter: dict[type[Adapter], type[Adapter]] = {
        OnnxruntimeAdapter: WrittenOnnxAdapter,
        IreeAdapter: IreeRuntimeAdapter,
        TvmAdapter: TvmRuntimeAdapter,
    }
    return lighter.get(adapter, adapter)


def _no_such_runtime(name: str) -> str:
    names, asked = runtime_names(), name.lower()
    close = [each for each in names if asked and each.startswith(asked)] or difflib.get_close_matches(asked, names, 1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    if re.search(r"[\s,=<>@~]", name):
        hint = " (name one at a time, as name[==version][:key=value,...])"
    return f"there is no runtime named {name!r}{hint}; the runtimes are {', '.join(names)}"


@cache
def _offered() -> dict[str, importlib.metadata.EntryPoint]:
    return {point.name: point for point in importlib.metadata.entry_points(group=ENTRY_POINTS)}
