"""Class names, from a label file in any of its three forms."""

import codecs
import re
from collections.abc import Iterator, Sequence

from liteconform.errors import InputError
from liteconform.model.graph import Graph
from liteconform.operators.detection.detector import Detector

_BACKGROUND = re.compile(r"[\W_]*(background|bg|unlabell?ed|none|dummy|n/a|)[\W_]*", re.IGNORECASE)
_NUMBERED = re.compile(r"([0-9]{1,6})[\s:,;]+(\S.*)")
_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}]|[\w-]+""")


def class_names(lines: Sequence[str], classes: int | None) -> list[str]:
    """By the class that a model reports, which starts at 0 and leaves out the background. `classes` is how many."""
    text = "\n".join(lines).rstrip()
    if not text or "\0" in text:
        raise InputError("not UTF-8 text; save it as UTF-8" if text else "there are no names in it")
    listed = [line.strip() for line in text.split("\n")]
    numbered = [_NUMBERED.fullmatch(line) for line in listed if line]
    if re.search(r"^\s*item\s*:?\s*\{", text, re.MULTILINE):
        names, first = _by_number([*_items(text)]), 1  # its format keeps 0 for the background
    else:
        pairs = [(int(each[1]), each[2]) for each in numbered if each] if all(numbered) else enumerate(listed)
        names = _by_number([*pairs])
        first = int(max(names) + 1 != classes and bool(_BACKGROUND.fullmatch(names.get(0, ""))))
    count = max(names) + 1 - first
    if classes is not None and count != classes:
        spare = "; a line for the background must come first, and be called background or ???" * (count == classes + 1)
        raise InputError(f"it has names for {count} classes, but the model has {classes}, so they'd be mixed up{spare}")
    return [names.get(index + first) or f"class {index}" for index in range(count)]


def class_count(graph: Graph) -> int | None:
    """Return the number of classes that the post-processing's options give, if the model ends in that operator."""
    detector = Detector.find(graph)
    return detector.options.num_classes if detector else None


def _by_number(pairs: Sequence[tuple[int, str]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, name in pairs:
        if names.setdefault(number, name) != name:
            raise InputError(f"the number {number} is both {names[number]!r} and {name!r}")
    if not names:
        raise InputError("there are no names in it")
    return names


def _items(text: str) -> Iterator[tuple[int, str]]:
    """Of a label_map.pbtxt. An item may hold others, such as keypoints, which have ids too."""
    depth, fields, key = 0, dict[str, str](), ""
    for token in (token for token in _TOKEN.findall(text) if not token.startswith("#")):
        depth += (token == "{") - (token == "}")
        if token == "}" and depth == 0:
            name = fields.get("display_name") or fields.get("name", "")
            if not (re.fullmatch("[0-9]{1,6}", fields.get("id", "")) and name.startswith(("'", '"'))):
                raise InputError(f"an item lacks its `id`, or its `name` in quotes: {fields}")
            try:  # protobuf writes what is outside ASCII as escaped bytes
                yield int(fields["id"]), codecs.decode(name[1:-1], "unicode_escape").encode("latin-1").decode()
            except UnicodeError as error:
                raise InputError(f"the name {name} isn't UTF-8") from error
            fields = {}
        elif depth == 1 and key:
            fields[key] = token
        key = token if not key and token in ("id", "name", "display_name") else ""
    if depth:
        raise InputError("its braces don't pair up; it may have been cut short")
