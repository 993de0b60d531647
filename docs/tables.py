"""Writes the manual's tables from the code and the data: python docs/tables.py."""

import ast
import configparser
import inspect
import json
import re
import textwrap
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import inspect as types

import liteconform
import root_causes
from liteconform import adapters, results
from liteconform.deploy.fix.rewrites import REWRITES, SAFE
from liteconform.deploy.gate.heads import HEADS
from liteconform.judging.known.entries import Deviation
from liteconform.operators import variables
from liteconform.operators.common import builtin
from liteconform.operators.describe import MODEL_PROPERTIES
from liteconform.operators.detection import DETECTION
from liteconform.operators.detection.generate.spec import SsdSpec
from liteconform.operators.graphs.write import GraphSpec
from liteconform.operators.missing import FORMS_WITHOUT_REFERENCE, WITHOUT_REFERENCE
from liteconform.operators.registry import entries
from liteconform.operators.reshape import RESHAPE
from liteconform.operators.reshape.generate import ReshapeSpec
from liteconform.runtimes.catalog import adapter_named, runtime_names
from liteconform.runtimes.worker.conventions import in_words
from liteconform.support import limits

DOCS = Path(__file__).parent
_BLOCK = re.compile(r"(?s)(<!-- generated: (.*?) -->\n).*?(<!-- end -->)")
_BUILTINS = [entry for _, entry in sorted(entries().items()) if isinstance(entry, builtin.Builtin)]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = ([" ".join(str(cell).split()).replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def code(names: Iterable[object]) -> str:
    return ", ".join(f"`{name if isinstance(name, str) else json.dumps(name)}`" for name in names)


def grouped(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Names that have the same text share a row."""
    names = defaultdict(list)
    for name, text in pairs:
        names[text].append(name)
    return [(", ".join(each), text) for text, each in names.items()]


def declared(owner: Any) -> Iterable[tuple[str, str, str]]:
    """Each field of a class or constant of a module, with its value's source and the docstring under it."""
    tree: Any = ast.parse(textwrap.dedent(inspect.getsource(owner)))
    for node, after in pairwise([*(tree if inspect.ismodule(owner) else tree.body[0]).body, None]):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            said = after.value.value if isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant) else ""
            yield name, ast.unparse(node.value) if node.value else "", str(said)


def fields(owner: type) -> str:
    return table(["Name", "Holds"], ((f"`{name}`", said) for name, _, said in declared(owner)))


def keys(struct: type) -> str:
    """With each one's default and then its other choices."""

    def choices(kind: types.Type) -> list[Any]:
        inner = kind.types if isinstance(kind, types.UnionType) else ()
        return [*kind.values] if isinstance(kind, types.LiteralType) else [c for each in inner for c in choices(each)]

    info, said = types.type_info(struct), {name: text for name, _, text in declared(struct)}
    assert isinstance(info, types.StructType)
    rows = []
    for each in info.fields:
        plain = isinstance(each.default, bool | int | float | str) and each.default != ""
        values = dict.fromkeys([*[each.default] * plain, *choices(each.type)])
        rows.append([f"`{each.name}`{' (needed)' * each.required}", code(values), said[each.name]])
    return table(["Key", "Values, any default first", "Meaning"], rows)


def call(name: str, function: Any) -> list[str]:
    given = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    shown = (f"**{p.name}" if p.kind == p.VAR_KEYWORD else p.name + "=" * (p.default is not p.empty) for p in given)
    return [f"`{name}({', '.join(shown)})`", (inspect.getdoc(function) or "").partition("\n\n")[0]]


def methods(owner: type, prefix: str = "") -> list[list[str]]:
    own = {name: getattr(owner, name) for name in vars(owner) if not name.startswith("_")}
    return [call(prefix + name, each) for name, each in own.items() if inspect.isroutine(each)]


def api() -> str:
    rows = []
    for name in liteconform.__all__:
        each = getattr(liteconform, name)
        called = inspect.isfunction(each) or name in ("Case", "Session")
        rows.append(call(name, each) if called else [f"`{name}`", each.__doc__])
        rows += methods(each, "session.") if name == "Session" else []
    return table(["Name", "Use"], rows)


def tox() -> str:
    ini = configparser.ConfigParser(interpolation=None)
    ini.read(DOCS.parent / "tox.ini")
    sections = {name.removeprefix("testenv:").strip("{}"): ini[name] for name in ini if name.startswith("testenv:")}
    usual = ini["testenv"]["description"].replace("{env_name}", "that runtime")
    rows = ((code(names.split(",")), each.get("description", usual)) for names, each in sections.items())
    return table(["Environment", "Runs"], rows)


def layers() -> str:
    def job(name: str) -> str:
        path = DOCS.parent / "harness/liteconform" / name
        source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8")
        return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]

    contract = tomllib.loads((DOCS.parent / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"]
    levels = enumerate(layer.split(" | ") for layer in contract[0]["layers"][1:])
    return table(["Layer", "Name", "Job"], ((n + 1, f"`{name}`", job(name)) for n, names in levels for name in names))


def runtimes() -> str:
    rows = []
    for adapter in map(adapter_named, runtime_names()):
        settings = (
            f"`{key}` = {code(dict.fromkeys([each.default, *each.choices])) if each.default else 'yours'}"
            for key, each in adapter.valid_settings.items()
        )
        source = ", ".join(adapter.packages).replace("tensorflow-cpu", "tensorflow") or adapter.install_command
        about = (adapter.__doc__ or inspect.getdoc(inspect.getmodule(adapter)) or "").partition("\n")[0]
        about = " ".join([about, *in_words(adapter)])
        rows.append([f"`{adapter.name}`", about, source, "; ".join(settings)])
    return table(["Name", "Is", "From", "Settings, default first"], rows)


def operator_keys() -> str:
    def shown(choices: Mapping[str, Sequence[Any]]) -> str:
        return "; ".join(f"`{key}` = {code(each[:1] if key == 'shape' else each)}" for key, each in choices.items())

    pairs = [(code(each.kinds), shown({**each.operands.keys, **each.options})) for each in _BUILTINS if each.kinds]
    pairs.append((code(variables.READ_VARIABLE.kinds), shown(variables.KEYS)))
    return table(["`kind`", "Keys, and values to start from, the default first"], grouped(pairs))


def missing() -> Iterable[tuple[str, str]]:
    for reason, names in WITHOUT_REFERENCE.items():
        is_family = len(names) > 10
        yield f"The {len(names)} other operators named STABLEHLO_…" if is_family else ", ".join(names), reason
    yield from FORMS_WITHOUT_REFERENCE.items()


def quirks() -> str:
    owners = defaultdict(list)
    for entry in entries().values():
        for name, text in entry.quirks.items():
            if "=" not in name and not re.fullmatch(r"class-(?!2-)\d+-lost", name):
                owners[f"`{name}`", text].append("detection" if entry is DETECTION else entry.name)
    rows = ([name, ", ".join(of) if len(of) < 4 else "many", text] for (name, text), of in owners.items())
    return table(["Quirk", "Of", "Behaves as if"], sorted(rows, key=lambda row: row[1]))


def properties() -> str:
    kinds: dict[str, Any] = {"any case": MODEL_PROPERTIES, "any builtin operator": builtin.PROPERTIES}
    kinds |= {"the detection operator": DETECTION.properties, "RESHAPE": RESHAPE.properties}
    rows = [[of, *row] for of, each in kinds.items() for row in grouped((f"`{n}`", text) for n, text in each.items())]
    traits = grouped((entry.name, code(entry.traits)) for entry in _BUILTINS if entry.traits)
    return table(["Of", "Property", "Values"], [*rows, *([*row, ""] for row in traits)])


def rewrites() -> str:
    rows = ([f"`{r.name}`", r.removes, r.gives, r.cost.name.lower() + ", safe" * (r in SAFE)] for r in REWRITES)
    return table(["Name", "Takes out", "Puts in", "Costs"], rows)


def records() -> str:
    every = (each for each in vars(results).values() if isinstance(each, type) and issubclass(each, results.Record))
    rows = []
    for record in (each for each in reversed([*every]) if each is not results.Record):
        rows.append([f"**{record.__name__}**", "", record.__doc__ or ""])
        for name, _, said in declared(record):
            kind = re.sub(r"\b(\w+\.)+|<(class|enum) '|'>", "", str(inspect.get_annotations(record)[name]))
            rows.append([f"`{name}`", f"`{kind}`", said])
    return table(["Field", "Type", "Holds"], rows)


TABLES: dict[str, Callable[[], str]] = {
    **{make.__name__: make for make in (api, tox, runtimes, layers, records)},
    **{make.__name__: make for make in (operator_keys, quirks, properties, rewrites)},
    **{each.__name__: partial(keys, each) for each in (SsdSpec, ReshapeSpec, Deviation)},
    **{each.__name__: partial(fields, each) for each in (adapters.Adapter, adapters.TensorInfo, adapters.Packed)},
    "adapter_methods": lambda: table(["Method", "Does"], methods(adapters.Adapter)),
    "heads": lambda: table(["`--head`", "The outputs are"], ((f"`{name}`", said) for name, said in HEADS.items())),
    "limits": lambda: table(["Limit", "Of"], ((f"{getattr(limits, n):,}", said) for n, _, said in declared(limits))),
    "types": lambda: table(["Operators", "Types"], grouped((e.name, ", ".join(e.types)) for e in _BUILTINS)),
    "missing": lambda: table(["Without a reference", "Why"], missing()),
    "GraphSpec": partial(keys, GraphSpec),
    "root_causes": root_causes.text,
}


def filled(page: str) -> str:
    return _BLOCK.sub(lambda block: f"{block[1]}\n{TABLES[block[2]]()}\n\n{block[3]}", page)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(filled(path.read_text("utf-8")), "utf-8")
