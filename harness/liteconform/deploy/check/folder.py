"""What is left in the folder of a run on a user's model: pictures, beside the reproducers."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from liteconform.deploy.check import pictures
from liteconform.deploy.check.explain import home_of
from liteconform.inputs.photos import open_photo
from liteconform.reports.agreement import tally
from liteconform.reports.answer import evidence, name
from liteconform.reports.text import printable
from liteconform.results import Result, Run
from liteconform.support.files import write_atomically


def with_pictures(run: Run, photos: Sequence[Path], out: Path | None) -> Run:
    if not out or run.partial:
        return run
    return replace(run, results=tuple(_drawn(result, photos, out) for result in run.results))


def written(run: Run, out: Path | None) -> list[str]:
    return [f"Wrote {line}" for line in evidence(run, out)] if out else []


def _drawn(result: Result, photos: Sequence[Path], out: Path) -> Result:
    if not ((found := result.agreement) and found.reading):
        return result
    home = home_of(result.runtime, result.version, result.settings)
    paths = [Path(home, f"{index}-{photo.stem[:60]}.png") for index, photo in enumerate(photos)]
    for index, (photo, path) in enumerate(zip(photos, paths, strict=True)):
        matches = [match for match in found.matches if match.input == index]
        caption = printable(f"{found.inputs[index]}: {tally(matches, found.above)}")
        write_atomically(out / path, pictures.draw(open_photo(photo), matches, found.above, name(result), caption))
    return replace(result, agreement=replace(found, pictures=tuple(path.as_posix() for path in paths)))
