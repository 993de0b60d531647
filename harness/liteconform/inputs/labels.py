"""Class names, from a label file: plain or numbered lines, a label_map.pbtxt, JSON or YAML."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from liteconform.errors import InputError
from liteconform.model.graph import Graph
from liteconform.operators.detection.detector import Detector

_BACKGROUND = re.compile(r"[\W_]*(background|bg|unlabell?ed|none|dummy|n/a|)[\W_]*", re.IGNORECASE)
_NO_OBJECT = re.compile(r"[\W_]*(background|no[\W_]?object)[\W_]*", re.IGNORECASE)
_STRUCTURED = re.compile(r"""\A\s*(\{|\[\s*["'{])|^names\s*:""", re.MULTILINE)
_NUMBERED = re.compile(r"([0-9]{1,6})[\s:,;]+(\S.*)")
_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}]|[\w-]+""")


class _Pairs(tuple[tuple[Any, Any], ...]):
    """A map as it was written, so that a key that is there twice isn't lost."""


class _TextLoader(yaml.BaseLoader):  # type: ignore[misc]
    """Every scalar stays text, so that classes may be called no, null or 007."""

    def construct_mapping(self, node: Any, deep: bool = False) -> _Pairs:
        return _Pairs(self.construct_pairs(node, deep=True))


def names_in_file(text: str, suffix: str, classes: int | None) -> list[str]:
    """Return a name for each class, from a file with this ending. `classes` is how many, if that is known."""
    if suffix.lower() not in (".json", ".yaml", ".yml"):
        if _STRUCTURED.search(text):
            raise InputError("it looks like JSON or YAML; give it a name that ends in .json or .yaml")
        return class_names(text.splitlines(), classes)
    is_json = suffix.lower() == ".json"
    try:
        tree = json.loads(text, object_pairs_hook=_Pairs) if is_json else yaml.load(text, _TextLoader)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"not valid {'JSON' if is_json else 'YAML'}: {' '.join(str(error).split())}") from error
    fields = {key: value for key, value in tree if isinstance(key, str)} if isinstance(tree, _Pairs) else {}
    nested = (fields.get(key) for key in ("names", "id2label", "categories", "labels", "classes"))
    listed = next((each for each in nested if isinstance(each, list | _Pairs)), tree)
    count = 0 if listed is tree else len(listed)
    if str(fields.get("nc", count)) != str(count):
        raise InputError(f"its `nc` is {fields['nc']!r:.20}, but it has {count} `names`")
    return listed_names(listed, classes)


def listed_names(listed: object, classes: int | None) -> list[str]:
    """Return a name for each class, from a list or a map. Its numbers are the model's, unless `classes` says not."""
    if isinstance(listed, list):
        objects = [{k: v for k, v in each if k in ("id", "name")} for each in listed if isinstance(each, _Pairs)]
        pairs = [(each.get("id"), each.get("name")) for each in objects] or [*enumerate(listed)]
        pairs = pairs if len(pairs) == len(listed) else [(None, None)]
    else:
        pairs = [*listed.items()] if isinstance(listed, dict) else [*listed] if isinstance(listed, _Pairs) else []
        if not all(_is_number(key) for key, _ in pairs):  # as in label2id
            pairs = [(number, name) for name, number in pairs]
    if not (pairs and all(_is_number(number) and type(name) in (str, int, float) for number, name in pairs)):
        raise InputError(
            "it has no class names that can be read. Give a list of names or a map from ids to names, "
            "by itself or under `names`, `id2label` or `categories`"
        )
    names = _by_number([(int(str(number)), str(name)) for number, name in pairs])
    return _in_order(names, classes, None if classes else 0)


def class_names(lines: Sequence[str], classes: int | None) -> list[str]:
    """By the class that a model reports, which starts at 0 and leaves out the background. `classes` is how many."""
    text = "\n".join(lines).rstrip()
    if not text or "\0" in text:
        raise InputError("not UTF-8 text; save it as UTF-8" if text else "there are no names in it")
    if re.search(r"^\s*item\s*:?\s*\{", text, re.MULTILINE):
        return _in_order(_by_number([*_items(text)]), classes, 1)  # its format keeps 0 for the background
    listed = [line.strip() for line in text.split("\n")]
    numbered = [_NUMBERED.fullmatch(line) for line in listed if line]
    pairs = [(int(each[1]), each[2]) for each in numbered if each] if all(numbered) else enumerate(listed)
    return _in_order(_by_number([*pairs]), classes, None)


def _in_order(names: dict[int, str], classes: int | None, first: int | None) -> list[str]:
    """List the names from the number `first`. If that is None, a background that the model lacks is dropped."""
    last = max(names)
    if first is None and last == classes and _NO_OBJECT.fullmatch(names[last]):  # as DETR has it
        first, last = 0, last - 1
    elif first is None:
        first = int(last + 1 != classes and bool(_BACKGROUND.fullmatch(names.get(0, ""))))
    count = last + 1 - first
    if classes is not None and count != classes:
        spare = "; a line for the background must come first, and be called background or ???" * (count == classes + 1)
        raise InputError(f"it has names for {count} classes, but the model has {classes}, so they'd be mixed up{spare}")
    return [names.get(index + first) or f"class {index}" for index in range(count)]


def _is_number(value: object) -> bool:
    return isinstance(value, int | str) and bool(re.fullmatch("[0-9]{1,6}", str(value)))


def class_count(graph: Graph) -> int | None:
    """Return the number of classes that the post-processing's options give, if the model ends in that operator."""
    detector = Detector.find(graph)
    return detector.options.num_classes if detector else None


def _by_number(pairs: Sequence[tuple[int, str]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for number, given in pairs:
        name = " ".join(given.splitlines()).strip().encode(errors="backslashreplace").decode()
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
