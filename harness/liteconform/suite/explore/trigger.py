"""Where most of an operator's cases fail, finds the one thing that they have in common, and leaves it out."""

import contextlib
import dataclasses
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from liteconform.errors import InputError
from liteconform.judging.engine import Engine
from liteconform.judging.symptoms import symptom
from liteconform.model.case import Case
from liteconform.operators.common.space import Keys, without
from liteconform.operators.detection import DETECTION
from liteconform.operators.detection.omission import OPTIONAL, omitting
from liteconform.operators.registry import builder_of
from liteconform.reports.columns import columns, key_of
from liteconform.results import Expect, Result, Run, Status
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.generate import build_case
from liteconform.suite.load import Listed

_LEAST = 8
"""Of an operator's cases that must fail, and how many of them a trigger is tried on."""
_SECONDS = 30


@dataclass(frozen=True)
class Trigger:
    spec: RuntimeSpec
    operator: str
    failing: int
    cases: int
    name: str
    """The option or key."""
    shrunk: Keys
    """The least that still fails, and doesn't without it."""
    cured: tuple[int, int]
    """How many of the cases that were tried without it were then right or explained, and out of how many."""

    def in_words(self) -> str:
        shown = ", ".join(f"{key}={value!r}" for key, value in self.shrunk.items())
        how = "" if self.name in self.shrunk else ", merely by being in the file"
        return (
            f"{self.spec} fails {self.failing} of {self.cases} cases of {self.operator}. The trigger is "
            f"`{self.name}`{how}: without it, {self.cured[0]} of {self.cured[1]} tried are right or explained.\n"
            f"The least that shows it: ssd_model({shown})"
        )


def find_triggers(
    engine: Engine, specs: Sequence[RuntimeSpec], run: Run, listed: Mapping[str, Listed]
) -> Iterator[Trigger]:
    """At most one for each runtime, on the operator that fails most."""
    for column in columns(run):
        spec = next(spec for spec in specs if key_of(engine.info(spec)) == key_of(column.runtime))
        valid = [c for c in run.cases if c.expect == Expect.ANSWER and c.id in column.results and listed[c.id].keys]
        new = [case for case in valid if _is_mystery(column.results[case.id])]
        for operator, count in Counter(str(case.properties.get("operator")) for case in new).most_common(1):
            total = sum(case.properties.get("operator") == operator for case in valid)
            if count >= _LEAST and 2 * count > total:
                keys = [listed[case.id].keys or {} for case in new if case.properties.get("operator") == operator]
                if found := _search(engine, spec, sorted(keys, key=lambda each: len(repr(each)))[:_LEAST]):
                    yield Trigger(spec, operator, count, total, *found)


def _is_mystery(result: Result) -> bool:
    return result.status == Status.NEW and not (result.diagnosis and result.diagnosis.quirks)


def _search(engine: Engine, spec: RuntimeSpec, sample: Sequence[Keys]) -> tuple[str, Keys, tuple[int, int]] | None:
    deadline = time.monotonic() + _SECONDS

    def judged(keys: Keys | None) -> Result | None:
        if keys is not None and time.monotonic() < deadline:
            with contextlib.suppress(InputError):
                return engine.judge(build_case("shrunk", keys), spec)
        return None

    def is_cured(keys: Keys | None) -> bool | None:
        result = judged(keys)
        return None if result is None else result.status != Status.NOT_JUDGED and not _is_mystery(result)

    common = [name for name in sample[0] if name != "kind" and all(name in keys for keys in sample)]
    for name in dict.fromkeys([*(OPTIONAL if builder_of(sample[0]) is DETECTION else ()), *common]):
        tried = [(keys, is_cured(_less(keys, name))) for keys in sample]
        cured, count = [keys for keys, is_so in tried if is_so], sum(is_so is not None for _, is_so in tried)
        if 2 * len(cured) > count and (first := judged(shrunk := cured[0])):
            for key in [key for key in shrunk if key not in ("kind", name)]:
                smaller = without(shrunk, key)
                if (seen := judged(smaller)) and symptom(seen) == symptom(first) and is_cured(_less(smaller, name)):
                    shrunk = smaller
            return name, shrunk, (len(cured), count)
    return None


def _less(keys: Keys, name: str) -> Keys | None:
    return omitting(keys, name) if name in OPTIONAL and builder_of(keys) is DETECTION else without(keys, name)


def leaving_out(listed: Sequence[Listed], name: str) -> list[Listed]:
    """The cases without an option: out of the file where that means the same, and otherwise without the case."""
    kept = []
    for entry in listed:
        keys = entry.keys or {}
        if name in OPTIONAL and entry.keys is not None and builder_of(keys) is DETECTION:
            if changed := omitting(keys, name):
                kept.append(
                    dataclasses.replace(entry, build=partial(_rebuilt, entry, changed), keys=changed, recipe="")
                )
        elif name not in keys:
            kept.append(entry)
    if kept == [*listed]:
        raise InputError(f"--without {name}: none of these cases has such an option or key")
    if not kept:
        raise InputError(f"--without {name}: each of these cases needs it")
    return kept


def _rebuilt(entry: Listed, keys: Keys) -> Case:
    case = entry.build()
    return build_case(case.id, keys, tags=case.tags, why=case.why, links=case.links)
