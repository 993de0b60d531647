"""What `check` shows of a fault: a sentence for each input, pictures, and the operator alone."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from liteconform.check import pictures
from liteconform.check.inputs import Own
from liteconform.check.judge import home_of
from liteconform.fix.plan import offers
from liteconform.reports import terminal
from liteconform.reports.text import label, printable
from liteconform.results import Match, Result, Run, Verdict
from liteconform.running.engine import Engine
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.photos import open_photo
from liteconform.support.files import write_atomically


def account(own: Own, run: Run, labels: Sequence[str], out: Path | None) -> Iterator[str]:
    """The detail that `check` gives, with the evidence written to `out`."""
    yield from (terminal.own_model(run), *_sentences(own, run))
    if out and not run.partial:
        yield from _write(own, run, labels, out)
    elif own.photos or any(result.culprits for result in run.results):
        yield "With --out DIR, you get pictures of the boxes, and each faulty operator as a model of its own."


def answer(own: Own, again: Sequence[str], run: Run, engine: Engine, specs: Sequence[RuntimeSpec]) -> str:
    """The verdicts, and the next step. `again` are the arguments that name the model."""
    results = [] if run.partial else [result for result in run.results if offers(own.case, result)]
    if not (failing := [f"--runtime={spec}" for spec in specs if any(map(engine.info(spec).made, results))]):
        return terminal.verdicts(run)
    command = shlex.join(["liteconform", "fix", *again, *failing])
    return f"{terminal.verdicts(run)}\n\nA rewrite applies to that:\n  {command} -o fixed.tflite"


def _sentences(own: Own, run: Run) -> Iterator[str]:
    """For each input and each runtime that answered, what a person would notice."""
    for index, path in enumerate([*own.photos, *own.arrays]):
        for result in run.results:
            if result.marks is not None:
                yield printable(f"{path.name}: {_seen(result, index)[1]}")


def _write(own: Own, run: Run, labels: Sequence[str], out: Path) -> Iterator[str]:
    """A folder for each runtime, with its pictures and its reproducers. Yields what was written."""
    for result in run.results:
        folder = out / home_of(result)
        for index, photo in enumerate(own.photos if result.marks is not None else ()):
            matches, caption = _seen(result, index)
            path = folder / f"{index}-{photo.stem}.png"
            write_atomically(path, pictures.draw(open_photo(photo), matches, _name(result), labels, caption))
            yield printable(f"Drew {path}")
        for culprit in (culprit for culprit in result.culprits if culprit.reproducer):
            yield printable(f"Left a reproducer and a bug report for {culprit.operator} in {out / culprit.reproducer}")


def _seen(result: Result, index: int) -> tuple[list[Match], str]:
    matches = [match for match in result.marks or () if match.input == index]
    return matches, pictures.sentence(matches, _name(result), result.verdict == Verdict.WRONG and result.input == index)


def _name(result: Result) -> str:
    return label(result.runtime, result.version, result.settings)
