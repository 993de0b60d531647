"""What `check` and `fix` have in common: a user's model and inputs, and the files that show what went wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from liteconform.case import Case
from liteconform.engine import Engine
from liteconform.errors import InputError, naming
from liteconform.files import folder_name, read_bytes, write_atomically
from liteconform.judging.locate import operator_alone
from liteconform.model import metadata
from liteconform.model.metadata import Normalisation
from liteconform.reports import pictures
from liteconform.reports.text import label, printable
from liteconform.results import Mark, Result, Run, Verdict
from liteconform.suite.arrays import write_arrays
from liteconform.suite.own import own_case
from liteconform.suite.photos import DEFAULT, list_photos, open_photo


@dataclass(frozen=True)
class Own:
    case: Case
    photos: list[Path]
    arrays: Sequence[Path]
    flags: list[str]
    """The options that give these inputs again."""


def read_own(model: Path, images: Sequence[Path], arrays: Sequence[Path], mean: str, std: str) -> Own:
    try:
        given = [
            tuple(map(float, text.split(","))) if text else usual
            for text, usual in zip((mean, std), DEFAULT, strict=True)
        ]
    except ValueError:
        raise InputError("--mean and --std take a number, or one for each channel with commas between") from None
    photos = list_photos(images)
    case = own_case(model, photos, arrays, normalisation=Normalisation(*given) if mean or std else None)
    options = {"--image": images, "--input": arrays, "--mean": [mean], "--std": [std]}
    return Own(
        case, photos, arrays, [part for flag, values in options.items() for v in values if v for part in (flag, str(v))]
    )


def read_labels(own: Own, file: Path | None) -> list[str]:
    if file:
        return read_bytes(file).decode("utf-8-sig", errors="replace").splitlines()
    with naming(own.case.id):
        return metadata.labels(own.case.graph)


def sentences(own: Own, run: Run) -> Iterator[str]:
    """For each input and each runtime that answered, what a person would notice."""
    for index, path in enumerate([*own.photos, *own.arrays]):
        for result in run.results:
            if result.marks is not None:
                yield printable(f"{path.name}: {_seen(result, index)[1]}")


def write_evidence(own: Own, run: Run, engine: Engine, labels: Sequence[str], out: Path) -> Iterator[str]:
    """A folder for each runtime, with its pictures and its reproducer. Yields what was written."""
    for result in run.results:
        folder = out / folder_name(_name(result))
        for index, photo in enumerate(own.photos if result.marks is not None else ()):
            marks, caption = _seen(result, index)
            path = folder / f"{index}-{photo.stem}.png"
            write_atomically(path, pictures.draw(open_photo(photo), marks, _name(result), labels, caption))
            yield printable(f"Drew {path}")
        if result.culprit:
            case = Case(own.case.id, own.case.model, (own.case.inputs[result.input or 0],))
            alone = operator_alone(case, case.graph.operators[result.culprit.index], engine.kernel_sets)
            write_atomically(folder / "operator.tflite", alone.model)
            write_arrays(folder / "operator.npz", alone.inputs[0])
            yield printable(
                f"Left {result.culprit.operator} alone as {folder / 'operator.tflite'}, with operator.npz for --input"
            )


def _seen(result: Result, index: int) -> tuple[list[Mark], str]:
    marks = [mark for mark in result.marks or () if mark.input == index]
    return marks, pictures.sentence(marks, _name(result), result.verdict == Verdict.WRONG and result.input == index)


def _name(result: Result) -> str:
    return label(result.runtime, result.version, result.settings)
