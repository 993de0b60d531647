"""Any text, in Markdown."""

import re

from liteconform.reports.text import printable


def text(content: str) -> str:
    """As one line that Markdown shows as it is."""
    # An underscore inside a word is no emphasis, so it can stay readable.
    line = re.sub(r"([\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//))", r"\\\1", _one_line(content))
    return re.sub(r"^(\d+(?=[.)]( |$))|(?=[-+][- ]))", r"\1\\", line)  # which would begin a list or a rule


def code(content: str) -> str:
    """Not for a table's cell, which a | would end."""
    line = _one_line(content)
    fence, gap = "`" * (_longest_fence(line) + 1), " " * ("`" in line)
    return f"{fence}{gap}{line}{gap}{fence}"


def block(content: str) -> str:
    fence = "`" * max(3, _longest_fence(content) + 1)
    return f"{fence}text\n{printable(content)}\n{fence}"


def _one_line(content: str) -> str:
    return " ".join(printable(content).split())


def _longest_fence(content: str) -> int:
    return max(map(len, re.findall("`+", content)), default=0)
