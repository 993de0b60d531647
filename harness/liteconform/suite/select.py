"""Selects cases: by `-k` expressions, and by their share among the jobs of a CI matrix."""

import ast
import re
from collections.abc import Callable, Collection, Sequence

from liteconform.errors import InputError

_WORD = re.compile(r"[^\s()]+")


def select(ids: Sequence[str], expression: str) -> list[str]:
    matches = matcher(expression, set(ids))
    chosen = [case_id for case_id in ids if matches(case_id, case_id)]
    if not chosen:
        raise InputError(f"no case matches -k {expression!r}")
    return chosen


def matcher(expression: str, ids: Collection[str]) -> Callable[[str, str], bool]:
    """A test of a case's id and of the text to search. A word that is a whole id picks that case alone."""
    quoted = (
        _words(expression, ids)
        .sub(lambda word: word[0] if word[0] in ("and", "or", "not") else f"({word[0]!r})", expression)
        .strip()
    )
    invalid = InputError(f"-k {expression!r} is not words joined by and, or, not and brackets")
    try:
        tree = ast.parse(quoted or "''", mode="eval").body
    except SyntaxError:
        raise invalid from None
    if any(isinstance(node, ast.Call | ast.Tuple) for node in ast.walk(tree)):
        raise invalid

    def holds(node: ast.expr, case_id: str, text: str) -> bool:
        match node:
            case ast.BoolOp(op, parts):
                return (all if isinstance(op, ast.And) else any)(holds(part, case_id, text) for part in parts)
            case ast.UnaryOp(_, part):
                return not holds(part, case_id, text)
            case ast.Constant(str(word)):
                return word == case_id if word in ids else word.lower() in text.lower()
        raise invalid

    return lambda case_id, text: holds(tree, case_id, text)


def _words(expression: str, ids: Collection[str]) -> re.Pattern[str]:
    """The name of a case file, such as `mine (1)`, is one word with whatever follows it."""
    families = {case_id.rpartition("/")[0] for case_id in ids}
    odd = sorted((each for each in families if each in expression and each and not _WORD.fullmatch(each)), key=len)
    return re.compile("|".join([*(rf"{re.escape(each)}[^\s()]*" for each in reversed(odd)), _WORD.pattern]))


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"a shard is i/n, with i from 1 to n, as in 2/4; not {text!r}")
    return int(found[1]), int(found[2])


def share(ids: Sequence[str], index: int, count: int) -> Sequence[str]:
    """Cases are dealt in turn, so that a slow family is spread over the shards."""
    return ids[index - 1 :: count]
