"""Splits the selected cases among the jobs of a CI matrix."""

import re
from collections.abc import Sequence

from liteconform.errors import InputError


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"a shard is i/n, with i from 1 to n, as in 2/4; not {text!r}")
    return int(found[1]), int(found[2])


def share(ids: Sequence[str], index: int, count: int) -> Sequence[str]:
    """Cases are dealt in turn, so that a slow family is spread over the shards."""
    return ids[index - 1 :: count]
