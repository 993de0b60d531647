"""A folder that is given for photos or for arrays stands for the files of that kind directly in it."""

from collections.abc import Collection, Sequence
from pathlib import Path

from liteconform.errors import InputError
from liteconform.support import activity

_MOST_NAMED = 3


def files_in(folder: Path, endings: Collection[str], kind: str, lacking: str, flag: str) -> list[Path]:
    """Return the files with these endings in order of name, and tell what that leaves out."""
    try:
        inside = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    folders, files = [each for each in inside if each.is_dir()], [each for each in inside if not each.is_dir()]
    found = [each for each in files if each.suffix.lower() in endings and not each.name.startswith(".")]
    skipped = f"{_counted(sorted({*files} - {*found}), 'other file(s)')} skipped"
    if folders:
        skipped += f", and {_counted(folders, 'subfolder(s)')}, which would each need an {flag}"
    if not found:
        raise InputError(f"{folder}: there are no {lacking} in this folder; {skipped}")
    activity.tell(f"{folder}: {len(found)} {kind}(s) used, {skipped}.")
    return found


def _counted(paths: Sequence[Path], what: str) -> str:
    names = ", ".join([path.name for path in paths[:_MOST_NAMED]] + ["..."] * (len(paths) > _MOST_NAMED))
    return f"{len(paths)} {what}" + (f" ({names})" if paths else "")
