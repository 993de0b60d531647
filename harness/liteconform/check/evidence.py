"""What is left in the folder of a run on a user's model: pictures, beside the reproducers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from liteconform.check import pictures
from liteconform.check.judge import home_of
from liteconform.reports.agreement import tally
from liteconform.reports.answer import name
from liteconform.reports.text import printable
from liteconform.results import Result, Run
from liteconform.suite.photos import open_photo
from liteconform.support.files import write_atomically


def with_pictures(run: Run, photos: Sequence[Path], out: Path | None) -> Run:
    if not out or run.partial:
        return run
    return replace(run, results=tuple(_drawn(result, photos, out) for result in run.results))


def written(run: Run, out: Path | None) -> Iterator[str]:
    for result in run.results if out else ():
        assert out
        drawn = len(result.agreement.pictures) if result.agreement else 0
        reproducers = sum(bool(culprit.reproducer) for culprit in result.culprits)
        made = [f"{count} {what}" for count, what in ((drawn, "picture(s)"), (reproducers, "reproducer(s)")) if count]
        if made:
            yield printable(f"Wrote {' and '.join(made)} in {out / home_of(result)}")


def _drawn(result: Result, photos: Sequence[Path], out: Path) -> Result:
    if not ((found := result.agreement) and found.reading):
        return result
    paths = [Path(home_of(result), f"{index}-{photo.stem[:60]}.png") for index, photo in enumerate(photos)]
    for index, (photo, path) in enumerate(zip(photos, paths, strict=True)):
        matches = [match for match in found.matches if match.input == index]
        caption = printable(f"{found.inputs[index]}: {tally(matches, found.above)}")
        write_atomically(out / path, pictures.draw(open_photo(photo), matches, found.above, name(result), caption))
    return replace(result, agreement=replace(found, pictures=tuple(path.as_posix() for path in paths)))
