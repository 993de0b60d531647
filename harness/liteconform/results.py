"""The results model. results.json is this, and every report is made from it alone."""

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal, TypeAlias

import msgspec

FORMAT = 1
PLACES = ("python", "ssh")
"""The settings that every runtime has, which say where its workers run."""

CHOICE = "choice"
"""The rule that is broken by real candidates, wrongly chosen: one slip makes one missing here, and early there."""

Stage: TypeAlias = Literal["convert", "load", "run"]
Settings: TypeAlias = dict[str, int | str]
Property: TypeAlias = bool | int | float | str | list[str]


def without_places(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key not in PLACES}


class Verdict(StrEnum):
    """What happened."""

    PASS = "pass"
    WRONG = "wrong"
    REFUSED = "refused"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INCONCLUSIVE = "inconclusive"
    UNAVAILABLE = "unavailable"
    ERROR = "error"


class Expect(StrEnum):
    """What a case says should happen."""

    ANSWER = "answer"
    ANSWER_OR_REFUSAL = "answer-or-refusal"
    """An extension, which TFLite itself doesn't accept."""
    REFUSAL = "refusal"
    """A malformed model."""


class Status(StrEnum):
    """How a verdict stands against its case and the known deviations."""

    EXPECTED = "expected"
    KNOWN = "known"
    NEW = "new"
    UNEXPECTED_PASS = "unexpected-pass"
    FIXED = "fixed"
    """A deviation carried forward from an older version no longer shows: news, and no failure."""
    MOOT = "moot"
    """A malformed model was refused, but so is its valid twin: no credit, and no failure."""
    NOT_JUDGED = "not-judged"


class Record(msgspec.Struct, frozen=True):
    pass


Kind: TypeAlias = Literal["shape", "dtype", "count", "values", "drift", "accepted"]


class Problem(Record, frozen=True, omit_defaults=True):
    """Code reads its fields. Known deviations match the message, so its wording is fixed; people get `in_words`."""

    kind: Kind
    """"accepted" is an answer to a malformed model."""
    message: str
    rule: str = ""
    """Which check it breaks. This and what follows are absent from older files."""
    place: str = ""
    """As in "image 1: slot 3"."""
    tensor: str = ""
    actual: str = ""
    expected: str = ""
    detail: str = ""
    error: float | None = None
    """Of wrong values: the largest error, as a share of the largest expected magnitude. None if it isn't finite."""
    steps: float | None = None
    """Of wrong values in a quantised tensor: the largest error in steps."""
    share: float | None = None
    """Of wrong values: the share of the elements that are wrong."""

    @classmethod
    def of(cls, kind: Kind, rule: str, **fields: Any) -> "Problem":
        problem = cls(kind, "", rule, **fields)
        return msgspec.structs.replace(problem, message=": ".join(filter(None, [problem.place, problem.what])))

    def at(self, place: str) -> "Problem":
        """The same, within a larger whole."""
        places = ": ".join(filter(None, [place, self.place]))
        return msgspec.structs.replace(self, place=places, message=f"{places}: {self.what}")

    @property
    def what(self) -> str:
        """The message without the place."""
        values = self.actual and f"{self.tensor} is {self.actual}, expected {self.expected}"
        return "; ".join(filter(None, [values, self.detail])) or self.message

    @property
    def what_in_words(self) -> str:
        """By itself, "num_detections is [1]" would read as a count."""
        return f"the shape of {self.what}" if self.kind == "shape" and " is [" in self.what else self.what

    @property
    def in_words(self) -> str:
        return ": ".join(filter(None, [self.place, self.what_in_words]))


class Failure(Record, frozen=True):
    """Why a runtime gave no answer."""

    verdict: Verdict
    stage: Stage | None
    message: str
    log: str = ""
    """The end of what the runtime printed."""
    signal: str = ""
    """The one that killed the process, as in SIGSEGV."""
    exceeded: Literal["seconds", "memory"] | None = None
    """The limit at which it was stopped."""


class Diagnosis(Record, frozen=True):
    quirks: tuple[str, ...]
    """The named quirks that together reproduce the answer. None of them: it is unexplained."""
    text: str


UNEXPLAINED = Diagnosis((), "unexplained")


class Row(Record, frozen=True):
    index: int
    values: tuple[float | str, ...]
    """JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf"."""
    valid: bool = True

    @classmethod
    def of(cls, index: int, values: Iterable[float], valid: bool = True) -> "Row":
        return cls(index, tuple(float(f"{x:.9g}") if math.isfinite(x) else str(float(x)) for x in values), valid)


class Excerpt(Record, frozen=True, omit_defaults=True):
    """A few expected and actual rows, around the first fault if there is one."""

    title: str
    columns: tuple[str, ...]
    expected: tuple[Row, ...]
    actual: tuple[Row, ...]
    illegal: tuple[int, ...] = ()
    """The indices of the rows that are past their tolerance, where elements are judged one by one."""


class Drift(Record, frozen=True):
    """How far a tensor lies from the nearest run that can be trusted, in real units, with small channels magnified."""

    tensor: str
    measure: Literal["max", "rms"]
    value: float
    allowance: float


Shown: TypeAlias = Literal["trace", "trial", "fusion", "overflow"]


class Culprit(Record, frozen=True):
    """An operator at which a whole model goes wrong, and with it any others that do so for the same cause."""

    part: str
    """Either "backbone" or "post-processing"."""
    operator: str
    index: int
    tensor: str
    alone: Verdict | None
    """What the operator does by itself, on the same inputs, if that was tried."""
    feeders: tuple[str, ...] = ()
    """The operators, such as DEQUANTIZE, that make its constants, and so went with it."""
    message: str = ""
    """What is wrong with its answer, or what the runtime says of it."""
    verdict: Verdict | None = None
    types: str = ""
    indices: tuple[int, ...] = ()
    """All the operators, this one among them."""
    diagnosis: Diagnosis | None = None
    known: tuple[str, ...] = ()
    cost: str = ""
    """What comes of it at the model's outputs."""
    cure: Settings = {}
    """Settings under which the operator alone passes."""
    reproducer: str = ""
    """Its folder, relative to results.json."""
    files: tuple[str, ...] = ()
    """Those in that folder, which a web server need not list."""
    shown: Shown = "trace"
    """How it came to light: on the user's inputs, on harder ones, only when fused, or as the first to lose values."""
    fused_with: tuple[str, ...] = ()
    """Of a fusion: the other operators in it."""


class Step(Record, frozen=True, array_like=True):
    """Stored as an array."""

    index: int
    operator: str
    used: float | None
    """The largest share of its tolerance that an element took, so over 1 for a fault. None if it wasn't judged."""


class Trace(Record, frozen=True):
    """Each operator of a whole model, judged on the inputs that the runtime itself gave it."""

    steps: tuple[Step, ...]
    by_litert: int
    """How many of them have no reference, and were held to LiteRT's kernels."""
    link: Literal["identical", "rounding", "none"]
    """How the traced run's outputs agree with those of the model as it is."""
    inputs: tuple[int, ...]


class Basis(Record, frozen=True, kw_only=True):
    """What the verdict on a user's model rests on."""

    operators: int
    """How many the file has."""
    by_reference: int
    """How many of them our references judged."""
    by_litert: tuple[str, ...]
    """The name of each that has no reference, and was compared with LiteRT's kernels."""
    unjudged: tuple[str, ...]
    """The name of each that nothing judged by itself."""
    tried: tuple[str, ...]
    """The name of each that was also tried on hard inputs."""
    untried: tuple[str, ...]
    """The name of each that selects, but that there was no way to try so."""
    processor: str
    """The processor or the device, if it is known."""
    precision: Literal["single", "half", "bfloat16"]
    rewrites: tuple[str, ...] = ()
    """Those that the model got, if a repaired file was judged against it as it is repaired."""


CONFIDENT = 0.5


class Match(Record, frozen=True):
    """A detection that scores high enough to be shown, where it is expected or on the runtime."""

    input: int
    kind: str
    """One of "same", "moved", "missing" and "extra"."""
    label: int
    score: float
    expected: tuple[float, ...] | None
    """A box, as ymin, xmin, ymax, xmax. They are shares of the photo if there was one, and else of the input."""
    actual: tuple[float, ...] | None
    partner_score: float | None = None
    """`score` is the runtime's for an extra one, and otherwise the expected one. This is the other side's."""
    name: str = ""
    """Of its class."""
    disputed: bool = False
    """Whether LiteRT's own kernel sets disagree about it too."""
    image: int = 0
    """Its place in the input's batch."""
    expected_outline: tuple[float, ...] = ()
    """Of an oriented box: the y and x of each of its corners. The box above is then the upright one around it."""
    actual_outline: tuple[float, ...] = ()


class Move(Record, frozen=True):
    """How far an output lies from the original's on default LiteRT, in real units, on the input where that is most."""

    tensor: str
    input: int
    value: float
    low: float
    high: float
    """The ends of the original's values."""


class Agreement(Record, frozen=True, kw_only=True):
    """What an app would show, against the original model on default LiteRT. No verdict rests on it."""

    above: float
    gated: bool
    """Whether the user gave that score, so that a difference is a failure."""
    reading: str
    """How detections were read from the outputs. If they can't be, this is empty and there are `moves`."""
    inputs: tuple[str, ...]
    matches: tuple[Match, ...] = ()
    moves: tuple[Move, ...] = ()
    photos: tuple[str, ...] = ()
    """For each photo, the path of its copy relative to results.json, or nothing if no copy was kept."""
    pictures: tuple[str, ...] = ()
    """Only in files from 088cff5, which has the path of a picture with the boxes drawn on it for each photo."""
    labels: tuple[str, ...] = ()
    """The name of each class, if the model or the user gave any."""
    highest: float | None = None
    """The highest score on either side, if none reached `above`."""
    by_reference: bool = False
    """Whether our reference run stood in for LiteRT, which can't run the original."""
    against: str = ""
    """What stood for the original, such as "the float model", if the model wasn't compared with itself."""

    @property
    def differences(self) -> list[Match]:
        return [match for match in self.matches if match.kind in ("missing", "extra")]

    @property
    def fails(self) -> bool:
        """Whether a gate was asked for, and either a detection differs or there was none to compare."""
        return self.gated and (bool(self.differences) or not self.matches)


class Flaw(Record, frozen=True, kw_only=True):
    """A tensor whose quantisation is too coarse for a model's detections. No runtime can make up for that."""

    holds: tuple[Literal["scores", "boxes", "classes"], ...]
    """What can't be told apart."""
    tensor: str
    index: int
    """The tensor's."""
    step: float
    is_joined: bool
    """Whether a CONCATENATION makes it share its range with other values, which `fix` can cure."""
    detail: str


class Layer(Record, frozen=True, array_like=True):
    """Stored as an array. Each ratio of signal to noise is in decibels, and None where there is none to give."""

    index: int
    operator: str
    built_up: float | None
    """With the noise of all the operators before it."""
    own: float | None
    """With only the noise that this operator adds."""


class Suspect(Record, frozen=True, kw_only=True):
    """An operator at which much of the signal is lost."""

    index: int
    operator: str
    tensor: str
    cause: Literal["clipped", "wasted", "weights", "steps", "precision"]
    detail: str
    own: float
    """Its ratio in decibels: of its own noise if it is quantised, and else as built up."""
    effect: float | None = None
    """The ratio at the float model's outputs, with this operator's noise alone."""
    regex: str = ""
    """What picks it out in a recipe of ai-edge-quantizer."""


class Signal(Record, frozen=True, kw_only=True):
    """How much of each tensor is signal, against the float model or against the same model in single precision."""

    against: Literal["float", "single"]
    layers: tuple[Layer, ...]
    outputs: float | None
    """The lowest ratio among the outputs, or the tensors from which detections are chosen."""
    suspects: tuple[Suspect, ...]
    """The worst first."""
    unmatched: int = 0
    """How many operators have no counterpart in the float model."""


class Measured(Record, frozen=True, kw_only=True):
    """One model on one runtime, on labelled photos."""

    name: str
    standing: str = ""
    """Of a baseline: its own verdict, in the word that the terminal uses."""
    map: float
    """COCO's mean average precision, over IoU thresholds from 0.5 to 0.95."""
    map50: float
    size: int
    """Of the file, in bytes."""
    seconds: float | None
    """For one inference on this machine. None if it was emulated."""


class Accuracy(Record, frozen=True, kw_only=True):
    photos: int
    own: Measured
    baselines: tuple[Measured, ...]
    """The float model, if one was given, and the model as it was given, both on LiteRT."""
    margin: float | None = None
    """Two standard errors of the drop, over other such photos. None if there are under 3 or over 999 photos."""
    most_drop: float | None = None
    """What the user allows."""

    @property
    def drop(self) -> float:
        """How much lower the mAP is than the first baseline's."""
        return self.baselines[0].map - self.own.map

    @property
    def fails(self) -> bool:
        """Whether a gate was asked for, and either the drop is too large or the baseline has no mAP to lose."""
        return self.most_drop is not None and (self.drop > self.most_drop or not self.baselines[0].map)


class Judgement(Record, frozen=True, kw_only=True):
    verdict: Verdict
    problems: tuple[Problem, ...] = ()
    """What is wrong with the answer. A later input may have met a `failure` too."""
    failure: Failure | None = None
    input: int | None = None
    """The first of the case's inputs that went wrong."""
    diagnosis: Diagnosis | None = None
    ruled_out: tuple[str, ...] = ()
    """Quirks known of this runtime that would have shown in this answer, and didn't."""
    values_right: bool = False
    """Of an answer in the wrong shape or type: whether its values could still be read, and were right."""
    notes: tuple[str, ...] = ()
    excerpt: Excerpt | None = None
    padding: Literal["zeros", "minus-one", "other"] | None = None
    """What the invalid slots held."""
    drift: tuple[Drift, ...] = ()
    """For a model that was judged end to end."""
    culprits: tuple[Culprit, ...] = ()
    trace: Trace | None = None
    basis: Basis | None = None
    """For a user's own model that got an answer."""
    marks: tuple[Match, ...] | None = None
    """Its detections above 0.5, matched with the reference's."""


class Sighting(Record, frozen=True):
    """How `explore` met a fault."""

    models: int
    """How many of the models that were tried showed it."""
    flaky: bool
    """Whether it failed to show again in a fresh process."""
    reproducer: str = ""
    """Its folder, relative to results.json."""
    files: tuple[str, ...] = ()


class Result(Judgement, frozen=True, kw_only=True):
    """One case on one runtime."""

    case: str
    runtime: str
    """For outputs that were made elsewhere, "captured"."""
    version: str
    settings: Settings
    """Those that aren't at their defaults."""
    status: Status
    known: tuple[str, ...] = ()
    """The known deviations that account for it or, on an unexpected pass, should have."""
    rerun: str = ""
    """The command that shows it again."""
    seconds: dict[str, float] = {}
    """By stage."""
    cached: bool = False
    """Whether the conversion was."""
    sighting: Sighting | None = None
    unsteady: bool | None = None
    """Whether a memory-unsafe deviation covers it, so that its verdict is luck. None where that wasn't recorded."""
    unmeasured: tuple[str, ...] = ()
    """Those of `known` that it matches although they were measured only on later releases."""
    repeated: tuple[Verdict, ...] = ()
    """The verdicts of two runs, where they disagreed."""
    agreement: Agreement | None = None
    """For a user's own model, if every input got an answer."""
    accepted: bool = False
    """Whether the known deviations that the user gave account for all its faults."""
    flaws: tuple[Flaw, ...] = ()
    """The faults of a user's model itself, for which it isn't safe on any runtime."""
    signals: tuple[Signal, ...] = ()
    """With `--against`, and in a reduced precision."""
    accuracy: Accuracy | None = None
    """With `--truth`."""

    @property
    def safe(self) -> bool:
        """Whether a user's model passes, or fails only as they have accepted, and has no flaw, and every gate holds."""
        is_held_up = self.flaws or any(gate and gate.fails for gate in (self.agreement, self.accuracy))
        return (self.verdict == Verdict.PASS or self.accepted) and not is_held_up

    @property
    def ok(self) -> bool:
        """Whether a run in CI stays green on this result."""
        return self.status in (Status.EXPECTED, Status.KNOWN, Status.FIXED, Status.MOOT)


def not_repeatable(result: Result, first: Verdict, second: Verdict) -> Result:
    note = f"Not repeatable: two runs gave {first} and {second}."
    return msgspec.structs.replace(result, repeated=(first, second), notes=(*result.notes, note))


class CaseInfo(Record, frozen=True):
    id: str
    hash: str
    expect: Expect
    tags: tuple[str, ...]
    properties: dict[str, Property]
    seed: int | None = None
    why: str = ""
    links: tuple[str, ...] = ()

    @property
    def family(self) -> str:
        return self.id.rpartition("/")[0] or self.id


class RuntimeInfo(Record, frozen=True, kw_only=True):
    name: str
    version: str
    settings: Settings
    converter: str = ""
    remark: str = ""
    """What readers should know, such as its conventions."""
    packages: dict[str, str] = {}
    python: str = ""
    platform: str = ""
    cpu: str = ""
    cpu_features: tuple[str, ...] = ()
    """The vector extensions that kernels choose by."""
    emulated: bool = False
    """Whether QEMU stood in for the processor, so that its times say nothing of a device."""
    device: str = ""
    """The GPU or other device that it ran on, with its driver."""
    offline: bool = False
    """Whether its workers were cut off from the network."""

    @property
    def is_arm(self) -> bool:
        return "asimd" in self.cpu_features

    def made(self, result: "Result | Unmatched | Shard") -> bool:
        return (result.runtime, result.version, result.settings) == (self.name, self.version, self.settings)


class KnownInfo(Record, frozen=True):
    id: str
    runtime: str
    title: str
    component: str
    cause: str
    workaround: str
    releases: str = ""
    """When it came and went, as far as that was measured, in a sentence."""
    fixed_in: str = ""


class Unmatched(Record, frozen=True):
    """A known deviation that applies to a runtime, but matched none of its results on the whole suite."""

    runtime: str
    version: str
    settings: Settings
    id: str


class Shard(Record, frozen=True, kw_only=True):
    """One runtime's share of a run that was split, with what it takes to put the run together again."""

    runtime: str
    version: str
    settings: Settings
    index: int
    count: int
    selected: tuple[str, ...]
    """The cases of all the shards, in order."""
    unmatched: tuple[str, ...] = ()
    """The known deviations that matched nothing in this one."""


class Explored(Record, frozen=True, kw_only=True):
    """The totals that `explore` tried on one runtime, not counting those for shrinking."""

    runtime: str
    seed: int
    budget: float
    models: int
    inputs: int
    answered: int
    """The inputs that got an answer, right or wrong."""
    unattributed: int = 0
    """The models with a wrong answer that is no finding, since two known faults together may have caused it."""


class Advice(Record, frozen=True):
    """What to do next about a user's own model."""

    text: str
    command: str = ""
    to_page: bool = False
    """Whether it only points to the page, which then leaves it out."""


class Run(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    command: str
    started: str
    seconds: float
    partial: bool
    """Whether it ended before each selected case had a result."""
    selection: str = ""
    """What `-k` said."""
    core: bool = False
    """Whether it had only the core of the suite."""
    environment: dict[str, str]
    """The harness's versions and platform."""
    runtimes: tuple[RuntimeInfo, ...]
    cases: tuple[CaseInfo, ...]
    deviations: tuple[KnownInfo, ...] = ()
    """Those that results name."""
    unmatched: tuple[Unmatched, ...] = ()
    explored: tuple[Explored, ...] = ()
    shards: tuple[Shard, ...] = ()
    advice: Advice | None = None
    results: tuple[Result, ...]
