"""How a report points to a reproducer, so that it works wherever the report is read."""

import shlex
from urllib.parse import quote

from liteconform.results import Culprit, Result, Sighting


def relative(path: str) -> str:
    """As a link. Always a relative one, whatever the file says."""
    return f"./{quote(path, errors='surrogateescape')}"


def link(owner: Culprit | Sighting) -> str:
    """To its report, since a web server need not serve a folder."""
    return relative(f"{owner.reproducer}/report.md")


def files(owner: Culprit | Sighting) -> dict[str, str]:
    """Return each of a reproducer's files with its link."""
    return {name: relative(f"{owner.reproducer}/{name}") for name in owner.files}


def options(result: Result) -> str:
    """Of the command that runs a finding of `explore` again, the options that hold in any folder."""
    try:
        words = shlex.split(result.rerun)
    except ValueError:
        return ""
    if not (result.sighting and result.sighting.reproducer) or words[:3] != ["liteconform", "run", "--suite"]:
        return ""
    kept = words[4:]
    if "--known" in kept:
        del kept[kept.index("--known") : kept.index("--known") + 2]
    return shlex.join(kept)
