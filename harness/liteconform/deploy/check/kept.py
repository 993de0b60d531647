"""What the folder of a run on a user's model keeps of theirs: copies of a few photos, and no absolute path."""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from liteconform.inputs.photos import open_photo
from liteconform.reports.encoding import decode, encode, map_text
from liteconform.reports.folder import PHOTOS
from liteconform.results import Run
from liteconform.support.files import write_atomically

_MOST_CHANGED, _MOST_SAME = 50, 3
_SIDE = 1024
_FOLDERS = re.compile(r"(?<![\w./:~-])/(?:[^\s/'\"]+/)+")


def with_photos(run: Run, photos: Sequence[Path], out: Path) -> Run:
    """Copy the photos on which some runtime's detections differ, and a few others. All runtimes share the copies."""
    found = [result.agreement for result in run.results if result.agreement and result.agreement.reading]
    if run.partial or not found:
        return run
    matches = sorted((match for each in found for match in each.matches), key=lambda match: match.kind == "moved")
    changed = dict.fromkeys(match.input for match in matches if match.kind != "same" and match.input < len(photos))
    detected = {match.input for match in matches}
    same = sorted((index for index in range(len(photos)) if index not in changed), key=lambda i: i not in detected)
    paths = [""] * len(photos)
    for index in (*[*changed][:_MOST_CHANGED], *same[:_MOST_SAME]):
        name = os.fsencode(photos[index].stem[:60]).decode(errors="replace")
        paths[index] = f"{PHOTOS}/{index}-{name}.jpg"
        write_atomically(out / paths[index], _small_copy(photos[index]))
    results = (
        replace(each, agreement=replace(each.agreement, photos=(*paths,)))
        if each.agreement and each.agreement.reading
        else each
        for each in run.results
    )
    return replace(run, results=(*results,))


def _small_copy(path: Path) -> bytes:
    """Return a JPEG with none of the photo's metadata, which may say where it was taken."""
    photo, stream = open_photo(path), io.BytesIO()
    photo.thumbnail((_SIDE, _SIDE))
    photo.info.clear()
    photo.save(stream, "JPEG", quality=85)
    return stream.getvalue()


def without_absolute_paths(run: Run) -> Run:
    """Make each path relative to the working folder. A runtime's settings stay, since they are part of its name."""
    plain = msgspec.json.decode(encode(run))
    for each in (*plain["results"], *plain["cases"], plain["advice"] or {}):
        each |= {key: map_text(_relative, value) for key, value in each.items() if key != "settings"}
    return decode(encode(plain), Run)


def _relative(text: str) -> str:
    def shortened(found: re.Match[str]) -> str:
        if not os.path.isdir(Path(*Path(found[0]).parts[:2])):  # noqa: PTH112
            return found[0]  # the name of a tensor
        folder = os.path.relpath(found[0])
        return "" if folder == "." else f"{folder}/"

    return _FOLDERS.sub(shortened, text)
