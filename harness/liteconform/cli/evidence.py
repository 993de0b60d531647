"""What `check` shows of a fault: a sentence for each input, pictures, and the operator alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from liteconform.case import Case
from liteconform.cli.own import Own
from liteconform.engine import Engine
from liteconform.files import folder_name, write_atomically
from liteconform.judging.locate import operator_alone
from liteconform.reports import pictures
from liteconform.reports.text import label, printable
from liteconform.results import Mark, Result, Run, Verdict
from liteconform.suite.arrays import write_arrays
from liteconform.suite.photos import open_photo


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
