"""The entries of a known/<runtime>.toml file, and when one applies."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from liteconform.errors import InputError, naming
from liteconform.judging.known.migrations import BOUNDS, migrated
from liteconform.model.graph import BUILTINS
from liteconform.operators import registry
from liteconform.operators.describe import MODEL_PROPERTIES
from liteconform.results import Judgement, KnownInfo, Problem, Property, RuntimeInfo, Settings, Stage, Verdict
from liteconform.runtimes.catalog import adapter_named
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.worker import identity
from liteconform.support import keys
from liteconform.support.files import BUNDLED_KNOWN, read_toml

FORMAT = 1
_T = TypeVar("_T")


class Range(Struct, frozen=True, forbid_unknown_fields=True):
    min: float = float("-inf")
    max: float = float("inf")


Scalar: TypeAlias = bool | int | float | str
Condition: TypeAlias = dict[str, Scalar | list[Scalar] | Range]
Finding: TypeAlias = Literal["wrong", "refused", "crash", "timeout", "inconclusive"]
Text: TypeAlias = Annotated[str, Meta(min_length=1)]


class Proof(Struct, frozen=True, forbid_unknown_fields=True):
    """A case of the suite that follows a workaround, and passes."""

    case: Text
    """The case's id."""
    settings: Settings = {}
    """The runtime's settings that the workaround changes."""
    fix: bool = False
    """Whether the case is first rewritten by `liteconform fix`."""


class Deviation(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """docs/known-deviations.md has these as a table."""

    id: Text
    """A stable name."""
    title: Text
    """One line."""
    component: Text
    """What is to blame."""
    operator: str | list[str] = []
    """The one at fault as files name it, or a list of them. The entry covers only models that have it."""
    versions: Annotated[list[str], Meta(min_length=1)]
    """Those on which it was confirmed."""
    since: str = ""
    """The oldest release that was seen to show it."""
    came_after: str = ""
    """The release before that, if it got the case right. Without this, the fault may be older."""
    fixed_in: str = ""
    """The first release that doesn't show it. Reports on older ones say "Fixed in X: upgrade"."""
    replaced: bool = False
    """Whether that release fails the case in another way, so that upgrading is no cure."""
    measured_on: str = ""
    """The case on which the range was measured."""
    settings: Condition = {}
    """A condition on the runtime's settings."""
    cpu: dict[str, bool] = {}
    """The vector extensions that the processor must have or lack, as in `{ avx2 = true, avx_vnni = false }`."""
    when: Condition | list[Condition]
    """A condition on the case, or a list of which any may hold. `{}` is every valid model that has the operator."""
    sometimes: Condition | list[Condition] = []
    """A further condition, under which the fault is known if it shows, and a pass is no news."""
    unless: Condition | list[Condition] = []
    """A condition on cases that it doesn't cover."""
    verdict: Finding | list[Finding]
    """What happens."""
    quirk: str = ""
    """The evidence for a diagnosed wrong answer. `{threads}` in it stands for that setting."""
    error: Range | None = None
    """The evidence for wrong values that no quirk explains: a bound on the largest error, as a share of the largest
    expected magnitude.
    """
    steps: Range | None = None
    """A bound on the largest error in steps. Only a quantised tensor meets it."""
    share: Range | None = None
    """A bound on the share of a tensor's elements that are wrong."""
    stage: Stage | None = None
    """Of a refusal or a crash."""
    message: str = ""
    """The evidence otherwise: text in the runtime's message or log, or in an unexplained answer's problems.
    Text about wrong elements needs a bound beside it, unless it is all that liteconform says of them.
    """
    wrong_values: bool = False
    """With a `message` about a wrong shape or type: the values are wrong too, for the same cause."""
    memory_unsafe: bool = False
    """The outcome depends on how memory lies, so `verdict` may be a list, and neither evidence nor failure is required.
    """
    same_as: str = ""
    """The `id` of an entry in this file with the same root cause, and no `same_as` of its own. It changes only the
    count.
    """
    cause: str = ""
    """Why the fault happens, and how far it reaches. Reports show it."""
    workaround: str = ""
    """What a user can do to avoid the fault. Reports show it."""
    proof: Proof | list[Proof] = []
    """A case that follows the `workaround` and passes, or a list of them. Every bundled workaround has one."""

    def __post_init__(self) -> None:
        ends = ((key, [getattr(self, key) or "0"]) for key in ("since", "came_after", "fixed_in"))
        for key, versions in (("versions", self.versions), *ends):
            if None in map(parse_version, versions):
                raise ValueError(f'`{key}` must hold versions such as "3.6.1"')
        for name in self.operators:
            if name.isupper() and name not in BUILTINS.values():
                raise ValueError(f"`operator`: {keys.unknown_key(name, list(BUILTINS.values()))}")
        _check("cpu", {**self.cpu}, identity.FEATURES)
        for key in ("when", "sometimes", "unless"):
            for condition in _each(getattr(self, key)):
                named = self.operators or tuple(map(str, _each(condition.get("operator", ""))))
                entries = registry.named(named)
                names = [*MODEL_PROPERTIES, "operator", *(name for entry in entries for name in entry.properties)]
                _check(key, condition, dict.fromkeys(names), [name for entry in entries for name in entry.textual])
        if self.proofs and not self.workaround:
            raise ValueError("`proof` needs a `workaround` to prove")
        self._check_evidence()

    def _check_evidence(self) -> None:
        if self.quirk and self.quirk_with({"threads": 2}) not in registry.quirk_texts(self.operators):
            raise ValueError(f"`quirk` is {self.quirk!r}, which is not one that liteconform diagnoses")
        if self.quirk and (self.message or self.stage or self.verdicts != ["wrong"]):
            raise ValueError('`quirk` goes with verdict = "wrong" alone, and with no `message` or `stage`')
        if self.bounds and (self.quirk or self.stage or self.memory_unsafe or self.verdicts != ["wrong"]):
            raise ValueError('a bound goes with verdict = "wrong" alone, and with no `quirk`, `stage` or memory_unsafe')
        for name, bound in self.bounds.items():
            if not bound.min <= bound.max or (bound.min <= 0 and bound.max == math.inf):
                raise ValueError(f"`{name}` needs a `min` over 0 or a `max`, and `min` can't be over `max`")
        if not self.memory_unsafe and len(self.verdicts) != 1:
            raise ValueError("`verdict` can list several only with memory_unsafe = true")
        if not (self.memory_unsafe or self.quirk or self.bounds or self.message.strip()):
            raise ValueError("`quirk`, a bound or `message` is needed as evidence, or it could hide a different fault")

    @property
    def bounds(self) -> dict[str, Range]:
        return {name: bound for name in BOUNDS if (bound := getattr(self, name))}

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(_each(self.operator))

    @property
    def proofs(self) -> list[Proof]:
        return _each(self.proof)

    @property
    def verdicts(self) -> list[Finding]:
        return _each(self.verdict)

    def info(self, runtime: str) -> KnownInfo:
        fixed_in = "" if self.replaced else self.fixed_in
        converter = adapter_named(runtime).converter  # which was of each release's own day
        upgrade = fixed_in and f"Fixed in {fixed_in}: upgrade{f', and {converter} with it' if converter else ''}."
        workaround = " ".join(filter(None, [upgrade, self.workaround]))
        releases = self._releases()
        return KnownInfo(self.id, runtime, self.title, self.component, self.cause, workaround, releases, fixed_in)

    def _releases(self) -> str:
        came = (
            f"It came in {self.since}, after {self.came_after}"
            if self.came_after
            else f"Present since at least {self.since}"
        )
        went = "it fails in another way from" if self.replaced else "it went in"
        said = "; ".join(filter(None, [self.since and came, self.fixed_in and f"{went} {self.fixed_in}"]))
        return said and f"{said[0].upper()}{said[1:]}."

    def is_newer_than(self, version: str) -> bool:
        """Whether it was confirmed only on later versions, so that its not showing on this one is no news."""
        number = parse_version(version)
        return bool(number and number < min(map(Version, self.versions)))

    def is_sure_on(self, runtime: RuntimeInfo) -> bool:
        """Whether its not showing there is news. An entry that doesn't ask for `asimd` was measured on x86-64."""
        return not self.is_newer_than(runtime.version) and (self.cpu.get("asimd", False) or not runtime.is_arm)

    def was_measured_on(self, version: str) -> bool:
        return not self.is_newer_than(version) or bool(self.since and Version(self.since) <= Version(version))

    def quirk_with(self, settings: Settings) -> str:
        return self.quirk.replace("{threads}", str(settings.get("threads")))

    def covers_runtime(self, version: str, settings: Settings, features: Collection[str] = ()) -> bool:
        """It may show on any version before `fixed_in`, and on a build whose version can't be read."""
        number = parse_version(version)
        if number and self.fixed_in and number >= Version(self.fixed_in):
            return False
        return _holds(self.settings, settings) and all((name in features) == has for name, has in self.cpu.items())

    def confirmed_on(self, version: str) -> bool:
        return parse_version(version) in map(parse_version, self.versions)

    def covers_case(self, properties: Mapping[str, Property], surely: bool = False) -> bool:
        """Malformed models are covered only by a condition that names them. `surely` leaves out `sometimes`."""
        conditions = _each(self.when) + ([] if surely else _each(self.sometimes))
        if self.operators and not _holds({"operators": [*self.operators]}, properties):
            return False
        main = properties.get("operator", "")
        if self.operators and main not in self.operators:  # its own properties are those of another operator
            properties = {name: properties[name] for name in MODEL_PROPERTIES if name in properties}
        properties = {**properties, "operator": main}
        wanted = (c if "case" in c else {"malformed": False, **c} for c in conditions)
        return any(_holds(c, properties) for c in wanted) and not any(_holds(c, properties) for c in _each(self.unless))

    def as_possible(self) -> "Deviation":
        """The same fault, whose not showing is no news."""
        return replace(self, when=[], sometimes=_each(self.when) + _each(self.sometimes))

    def accounts_for(self, judgement: Judgement) -> bool:
        """Whether a result has this entry's verdict, stage and evidence. Quirks are matched as a set, elsewhere."""
        failure = judgement.failure
        # Corrupt memory can raise any error before it kills the process.
        died = self.memory_unsafe and judgement.verdict == Verdict.REFUSED and failure and failure.signal
        fits = judgement.verdict in self.verdicts or (died and Verdict.CRASH in self.verdicts)
        if self.quirk or not fits or (self.stage and failure and self.stage != failure.stage):
            return False
        if not judgement.problems:
            return failure is not None and not self.bounds and self.message in f"{failure.message}\n{failure.log}"
        return self.memory_unsafe or (not failure and self._describes(judgement))

    def _describes(self, judgement: Judgement) -> bool:
        """Whether a wrong answer is the one that the bounds and the message describe."""
        said = evidence(judgement)
        if self.message == said and not self.bounds:  # the whole text pins one answer down, diagnosed or not
            return True
        if (judgement.diagnosis and judgement.diagnosis.quirks) or self.message not in said:
            return False
        if self.bounds:
            return all(map(self._is_within_bounds, judgement.problems))
        return all(problem.share is None for problem in judgement.problems)

    def _is_within_bounds(self, problem: Problem) -> bool:
        if problem.share is None:  # it isn't about elements, so nothing was measured
            return False
        error = math.inf if problem.error is None else problem.error
        sizes = {"error": error, "steps": problem.steps, "share": problem.share}
        return all((size := sizes[name]) is not None and b.min <= size <= b.max for name, b in self.bounds.items())


def evidence(judgement: Judgement) -> str:
    return "; ".join(problem.message for problem in judgement.problems)


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def read_known(folder: Path, runtime: str) -> tuple[Deviation, ...]:
    path = folder / f"{runtime}.toml"
    return parse_known(read_toml(path, FORMAT), path, runtime) if path.exists() else ()


def parse_known(tables: dict[str, Any], path: Path, runtime: str) -> tuple[Deviation, ...]:
    listed = tables.pop("deviation", [])
    if tables:
        raise InputError(f"{path}: {keys.unknown_key(next(iter(tables)), ['format', 'deviation'])}")
    if not isinstance(listed, list) or not all(isinstance(table, dict) for table in listed):
        raise InputError(f"{path}: each entry must begin with [[deviation]], in double brackets")
    entries: dict[str, Deviation] = {}
    bundled = _bundled_tables(runtime, path)
    for number, table in enumerate(listed, 1):
        with naming(f"{path}: deviation {table.get('id', number)!r}"):
            entry = keys.parse(migrated(table, bundled), Deviation)
            _check("settings", entry.settings, adapter_named(runtime).valid_settings)
            for proof in entry.proofs:
                _check("proof", {**proof.settings}, adapter_named(runtime).valid_settings)
            if entries.setdefault(entry.id, entry) is not entry:
                raise InputError("`id` is used twice")
    for entry in entries.values():
        if entry.same_as and (entry.same_as not in entries or entries[entry.same_as].same_as):
            raise InputError(f"{path}: deviation {entry.id!r}: `same_as` must name an entry that has none of its own")
    return tuple(entries.values())


def _bundled_tables(runtime: str, reading: Path) -> dict[str, dict[str, Any]]:
    """Return the entries that ship for a runtime by id, or none if that is the file being read."""
    path = BUNDLED_KNOWN / f"{runtime}.toml"
    listed = read_toml(path, FORMAT).get("deviation", []) if path.exists() and path != reading else []
    return {table["id"]: table for table in listed}


def _check(key: str, condition: Condition, names: Collection[str], textual: Collection[str] = ()) -> None:
    for name, wanted in condition.items():
        if name not in names:
            raise InputError(f"`{key}`: {keys.unknown_key(name, list(names))}")
        if name in textual:
            if not all(isinstance(each, str) for each in _each(wanted)):
                raise InputError(f'`{key}`: `{name}` is text, so write it in quotes, as in {name} = "0"')
        elif isinstance(wanted, str) and re.fullmatch(r"true|false|-?[\d.]+", wanted):
            raise InputError(f"`{key}`: write {name} = {wanted}, without the quotes")


def _each(one_or_several: _T | list[_T]) -> list[_T]:
    return one_or_several if isinstance(one_or_several, list) else [one_or_several]


def _holds(condition: Condition, facts: Mapping[str, Property]) -> bool:
    return all(name in facts and _fits(facts[name], wanted) for name, wanted in condition.items())


def _fits(fact: Property, wanted: Scalar | list[Scalar] | Range) -> bool:
    def held(number: Any) -> Any:
        """Options are float32, so 0.3 stands for the nearest of those."""
        return float(np.float32(number)) if isinstance(fact, float) and isinstance(number, float) else number

    if isinstance(wanted, Range):
        return isinstance(fact, int | float) and bool(held(wanted.min) <= fact <= held(wanted.max))
    choices = [*map(held, _each(wanted))]
    return any(value in choices for value in _each(fact))


def in_force(entries: Sequence[Deviation], runtime: RuntimeInfo) -> list[Deviation]:
    defaults = RuntimeSpec(adapter_named(runtime.name), given=(*runtime.settings.items(),)).effective if entries else {}
    settings = defaults | runtime.settings
    covering = (entry for entry in entries if entry.covers_runtime(runtime.version, settings, runtime.cpu_features))
    # Where several would match, one that was measured on this version is to be named.
    ordered = sorted(covering, key=lambda entry: not entry.was_measured_on(runtime.version))
    return [entry if entry.is_sure_on(runtime) else entry.as_possible() for entry in ordered]
