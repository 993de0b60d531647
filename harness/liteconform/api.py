"""`check`, `judge` and `convert`, from Python. Their keywords are the commands' options."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from liteconform.deploy.check import review
from liteconform.deploy.check.inputs import Own, read_own
from liteconform.deploy.check.review import as_converted
from liteconform.deploy.convert.make import convert_for
from liteconform.errors import InputError
from liteconform.judging.converted.files import require_tflite
from liteconform.judging.engine import Engine
from liteconform.results import Result
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support.guard import guarding_inputs

File: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = File | Sequence[File]
Numbers: TypeAlias = float | Sequence[float] | None


def check_model(
    model: File,
    runtime: str,
    *,
    images: Files | None = None,
    inputs: Files | None = None,
    mean: Numbers = None,
    std: Numbers = None,
    labels: File | None = None,
    agree_above: float | None = None,
    converted: File | None = None,
    mapping: Mapping[str, str] | None = None,
    known: File | None = None,
    timeout: float = Limits.seconds,
    memory_mib: int = Limits.memory_mib,
) -> Result:
    """Judge a .tflite model on a runtime or, with `converted`, someone's conversion of it. Only bad input raises."""
    spec, own = RuntimeSpec.parse(runtime), _own(model, images, inputs, mean, std)
    with _engine(_path(known), Limits(timeout, memory_mib)) as engine:
        gate = review.gate_for(engine, own, agree_above, _path(labels))
        if converted is None:
            return review.on_runtime(gate, spec, accept_known=known is not None)
        return as_converted(gate, spec, Path(converted), mapping or {}, accept_known=known is not None)


def judge_model(
    model: File,
    captured: Files,
    *,
    images: Files | None = None,
    inputs: Files | None = None,
    mean: Numbers = None,
    std: Numbers = None,
    labels: File | None = None,
    agree_above: float | None = None,
    mapping: Mapping[str, str] | None = None,
) -> Result:
    """Judge what a .tflite model gave elsewhere, from the files that it was saved in."""
    own = _own(model, images, inputs, mean, std)
    with _engine(None, Limits()) as engine:
        return review.of_captured(engine, own, _paths(captured), mapping or {}, agree_above, _path(labels))


def convert_model(
    model: File,
    runtime: str,
    output: File,
    *,
    images: Files | None = None,
    inputs: Files | None = None,
    mean: Numbers = None,
    std: Numbers = None,
    labels: File | None = None,
    agree_above: float | None = None,
    max_detections: int | None = None,
    timeout: float = Limits.seconds,
    memory_mib: int = Limits.memory_mib,
) -> Result:
    """Write a verified file for a runtime, and its record. Nothing is written unless the result is `safe`."""
    with guarding_inputs(), _engine(None, Limits(timeout, memory_mib)) as engine:
        spec, own = RuntimeSpec.parse(runtime), _own(model, images, inputs, mean, std)
        gate = review.gate_for(engine, own, agree_above, _path(labels))
        return convert_for(gate, own, spec, output, max_detections, _quiet)[0]


def _engine(known: Path | None, limits: Limits) -> Engine:
    return Engine(known, True, limits, _quiet)


def _quiet(line: str) -> None:
    pass


def _own(model: File, images: Files | None, inputs: Files | None, mean: Numbers, std: Numbers) -> Own:
    require_tflite(Path(model))
    texts = ("" if each is None else ",".join(map(str, np.ravel(each))) for each in (mean, std))
    photos, arrays = _paths(images), _paths(inputs)
    if not (photos or arrays) and (images, inputs) != (None, None):
        name = "inputs" if images is None else "images"
        raise InputError(f"`{name}` is empty; give at least one file, or leave it out to use seeded noise")
    return read_own(Path(model), photos, arrays, *texts)


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _paths(files: Files | None) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else [*map(Path, files or ())]
