"""Says which resource ran out, where an error comes from that."""

import errno
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path


def exhausted(error: BaseException, folders: Sequence[Path] = ()) -> str:
    """Return a message if memory or a disk ran out, or else nothing. `folders` are where else we write."""
    number = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or number == errno.ENOMEM:
        return "liteconform ran out of memory. Close other programs, or run it again with fewer jobs (-j 1) or inputs"
    if not isinstance(error, OSError) or number not in (errno.ENOSPC, errno.EDQUOT):
        return ""
    if isinstance(error.filename, str | os.PathLike):
        folder = Path(error.filename).parent
    else:  # a failed write doesn't name its file
        existing = (each for each in (Path(tempfile.gettempdir()), *folders, Path.cwd()) if each.is_dir())
        folder = min(existing, key=lambda each: shutil.disk_usage(each).free)
    return (
        f"there is no space left on the disk that holds {folder}. Free some, or move the cache with "
        "LITECONFORM_CACHE and the temporary files with TMPDIR"
    )
