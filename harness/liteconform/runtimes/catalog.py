"""The adapters that there are."""

import difflib

from liteconform.adapters import Adapter
from liteconform.adapters.mnn import MnnAdapter
from liteconform.adapters.onnxruntime import OnnxruntimeAdapter
from liteconform.adapters.tflite import LitertAdapter, TfliteAdapter
from liteconform.adapters.tvm import TvmAdapter
from liteconform.errors import InputError

MAIN_FOUR = ("tflite", "onnxruntime", "tvm", "mnn")
_BUILT_IN: tuple[type[Adapter], ...] = (TfliteAdapter, OnnxruntimeAdapter, TvmAdapter, MnnAdapter, LitertAdapter)


def adapters() -> dict[str, type[Adapter]]:
    return {adapter.name: adapter for adapter in _BUILT_IN}


def adapter_named(name: str) -> type[Adapter]:
    known = adapters()
    if name not in known:
        hint = "".join(f" (did you mean {close}?)" for close in difflib.get_close_matches(name.lower(), known, 1))
        raise InputError(f"there is no runtime named {name!r}{hint}; the runtimes are {', '.join(known)}")
    return known[name]
