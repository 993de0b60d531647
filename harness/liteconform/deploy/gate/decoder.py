"""A decoder of the user's own: a Python function from a model's outputs to its detections."""

import sys
import threading
import traceback
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from liteconform.deploy.gate.rows import NONE, Reader, Samples, are_shares, is_whole
from liteconform.errors import InputError
from liteconform.inputs.photos import picture_input
from liteconform.numerics.arrays import Array
from liteconform.support.files import read_bytes

_MODULE = "liteconform_decoder"
_ROWS = "rows of xmin, ymin, xmax, ymax, score and class"


class DecoderError(InputError):
    """The user's function failed, so nothing is known of what their app would show."""


def load_decoder(named: str) -> Callable[..., Any]:
    """Run FILE.py, which can import its neighbours as a script does, and return its FUNCTION."""
    file, _, name = named.rpartition(":")
    if not (file and name.isidentifier()):
        raise InputError(f"--decoder takes FILE.py:FUNCTION, as in app.py:decode, and not {named!r}")
    source = read_bytes(path := Path(file))
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    module.__file__ = str(path.absolute())
    sys.path.append(str(path.absolute().parent))
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} couldn't be run: {_described(error)}") from error
    function: Callable[..., Any] | None = vars(module).get(name)
    if not callable(function):
        raise InputError(f"{file} has no function {name!r}")
    return function


def decoded_by(function: Callable[..., Any], samples: Samples) -> Reader:
    """Return a reader that calls the function, once it has given sensible rows for the samples."""
    name, picture, turn = getattr(function, "__name__", "decoder"), picture_input(samples.graph), threading.Lock()
    batch = (picture.tensor.shape or (1,))[0] if picture else 1

    def call(outputs: Sequence[Array]) -> list[Array]:
        try:
            with turn:  # runtimes are judged side by side, and the function needn't be safe for that
                given = function(
                    [each.astype(np.float32 if each.dtype.kind == "f" else each.dtype) for each in outputs]
                )
        except (Exception, SystemExit) as error:
            raise DecoderError(f"the decoder {name} failed: {_described(error)}") from error
        try:
            return _tables(given, batch)
        except (TypeError, ValueError) as error:
            wanted = _ROWS if batch == 1 else f"a list with {_ROWS} for each of the batch's {batch} images"
            raise DecoderError(f"the decoder {name} must return {wanted}, and not {given!r:.80}") from error

    seen = np.vstack([table for run in samples.runs for table in call(run)])
    seen = seen[np.isfinite(seen).all(axis=1)]
    if not (are_shares(seen[:, 4]) and is_whole(seen[:, 5])):
        raise DecoderError(f"the decoder {name} must return {_ROWS}, with scores from 0 to 1 and whole classes")
    divisors = np.array([1, 1, *samples.extent(seen[:, :4])])

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        return [table[:, [5, 4, 1, 0, 3, 2]] / divisors for table in call(outputs)]

    return Reader("decoder", f"what your function {name} returns", {}, rows, source="option")


def _tables(given: Any, batch: int) -> list[Array]:
    """Return a table for each image, from one table or a sequence of them."""
    items = [np.asarray(item, np.float64) for item in given]
    is_one = all(item.ndim == 1 and item.size for item in items)
    tables = [table if table.size else NONE for table in ([np.array(items)] if is_one else items)]
    if (items and len(tables) < batch) or any(table.shape[1:] != (6,) for table in tables):
        raise ValueError
    return tables


def _described(error: BaseException) -> str:
    """Return an exception with the place where it was raised, if that is outside this file."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" (line {own[-1].lineno} of {Path(own[-1].filename).name})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
