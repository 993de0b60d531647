"""`check`, `judge` and `convert`, from Python. Their keywords are the commands' options."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from liteconform.deploy.check import review
from liteconform.deploy.check.inputs import Own, read_own
from liteconform.deploy.check.review import as_converted
from liteconform.deploy.convert.engine import WritingEngine
from liteconform.deploy.convert.make import convert_for
from liteconform.deploy.fix.wishes import Wishes
from liteconform.deploy.gate.decoder import load_decoder
from liteconform.deploy.gate.heads import Decoding, Standards
from liteconform.errors import InputError
from liteconform.inputs.held import files_or_arrays
from liteconform.judging.converted.files import require_tflite
from liteconform.judging.engine import Engine
from liteconform.numerics.arrays import Array
from liteconform.results import Result
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support.guard import guarding_inputs

File: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = File | Iterable[File]
Input: TypeAlias = File | Array | Mapping[str, Array]
Inputs: TypeAlias = Input | Iterable[Input | Sequence[Array]]
Decoder: TypeAlias = Callable[[list[Array]], Any] | str
Numbers: TypeAlias = float | Sequence[float] | None


def check_model(
    model: File,
    runtime: str,
    *,
    images: Files | None = None,
    inputs: Inputs | None = None,
    mean: Numbers = None,
    std: Numbers = None,
    labels: File | None = None,
    agree_above: float | None = None,
    converted: File | None = None,
    mapping: Mapping[str, str] | None = None,
    known: File | None = None,
    timeout: float = Limits.seconds,
    memory_mib: int = Limits.memory_mib,
    letterbox: bool | None = None,
    bgr: bool = False,
    head: str | None = None,
    nms_iou: float | None = None,
    decoder: Decoder | None = None,
    against: File | None = None,
    truth: File | None = None,
    max_map_drop: float | None = None,
) -> Result:
    """Judge a .tflite model on a runtime or, with `converted`, someone's conversion of it. Only bad input raises."""
    spec, own = RuntimeSpec.parse(runtime), _own(model, images, inputs, mean, std, letterbox, bgr)
    with _engine(_path(known), Limits(timeout, memory_mib)) as engine:
        standards = Standards(_path(against), _path(truth), max_map_drop)
        gate = review.gate_for(engine, own, agree_above, _path(labels), _decoding(head, nms_iou, decoder), standards)
        spec = engine.as_it_comes(spec)
        if converted is None:
            return review.on_runtime(gate, spec, accept_known=known is not None)
        return as_converted(gate, spec, Path(converted), mapping or {}, accept_known=known is not None)


def judge_model(
    model: File,
    captured: Inputs,
    *,
    images: Files | None = None,
    inputs: Inputs | None = None,
    mean: Numbers = None,
    std: Numbers = None,
    labels: File | None = None,
    agree_above: float | None = None,
    mapping: Mapping[str, str] | None = None,
    letterbox: bool | None = None,
    bgr: bool = False,
    head: str | None = None,
    nms_iou: float | None = None,
    decoder: Decoder | None = None,
) -> Result:
    """Judge what a .tflite model gave elsewhere, from its arrays or the files that they were saved in."""
    own = _own(model, images, inputs, mean, std, letterbox, bgr)
    with _engine(None, Limits()) as engine:
        return review.of_captured(
            engine,
            own,
            files_or_arrays(captured, "captured"),
            mapping or {},
            agree_above,
            _path(labels),
            _decoding(head, nms_iou, decoder),
        )


def convert_model(
    model: File,
    runtime: str,
    output: File,
    *,
    images: Files | None = None,
    inputs: Inputs | None = None,
    mean: Numbers = None,
    std: Numbers = None,
    labels: File | None = None,
    agree_above: float | None = None,
    max_detections: int | None = None,
    timeout: float = Limits.seconds,
    memory_mib: int = Limits.memory_mib,
    letterbox: bool | None = None,
    bgr: bool = False,
    head: str | None = None,
    nms_iou: float | None = None,
    decoder: Decoder | None = None,
    without: str | Iterable[str] = (),
    known: File | None = None,
    against: File | None = None,
    truth: File | None = None,
    max_map_drop: float | None = None,
) -> Result:
    """Write a verified file for a runtime, and its record. Nothing is written unless the result is `safe`."""
    wishes = Wishes((without,) if isinstance(without, str) else (*without,), known is not None)
    with guarding_inputs(), _engine(_path(known), Limits(timeout, memory_mib)) as engine:
        spec, own = RuntimeSpec.parse(runtime), _own(model, images, inputs, mean, std, letterbox, bgr)
        standards = Standards(_path(against), _path(truth), max_map_drop)
        gate = review.gate_for(engine, own, agree_above, _path(labels), _decoding(head, nms_iou, decoder), standards)
        return convert_for(gate, own, spec, output, max_detections, _quiet, wishes).result


def _engine(known: Path | None, limits: Limits) -> Engine:
    return WritingEngine(known, True, limits, _quiet)


def _quiet(line: str) -> None:
    pass


def _own(
    model: File,
    images: Files | None,
    inputs: Inputs | None,
    mean: Numbers,
    std: Numbers,
    letterbox: bool | None,
    bgr: bool,
) -> Own:
    require_tflite(Path(model))
    means, stds = ("" if each is None else ",".join(map(str, np.ravel(each))) for each in (mean, std))
    given, arrays = files_or_arrays(images, "images"), files_or_arrays(inputs, "inputs")
    photos = [each for each in given if isinstance(each, Path)]
    if photos != given:
        raise InputError("`images` takes the paths of photos; give arrays that are ready for the model as `inputs`")
    if not (photos or arrays) and not (images is None and inputs is None):
        name, item = ("inputs", "file or array") if images is None else ("images", "file")
        raise InputError(f"`{name}` is empty; give at least one {item}, or leave it out to use seeded noise")
    return read_own(Path(model), photos, arrays, means, stds, letterbox, bgr)


def _decoding(head: str | None, nms_iou: float | None, decoder: Decoder | None) -> Decoding:
    return Decoding(head, nms_iou, load_decoder(decoder) if isinstance(decoder, str) else decoder)


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
