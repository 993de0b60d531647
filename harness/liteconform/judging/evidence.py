"""Evidence: all that was seen of one model on one target, as plain data. `decide` turns it into a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from liteconform.judging.faults import Fault
from liteconform.judging.known.status import Expectation
from liteconform.judging.trace import Link
from liteconform.model.case import Case, Outcome
from liteconform.numerics.precision import Precision
from liteconform.results import Accuracy, Agreement, Flaw, Judgement, Match, Problem, RuntimeInfo, Signal, Verdict

By: TypeAlias = Literal["nothing", "reference", "litert", "trace"]
PASS = Judgement(verdict=Verdict.PASS)


def doubted(rule: str, detail: str) -> Judgement:
    """Return the judgement on something that can be called neither right nor wrong."""
    return Judgement(verdict=Verdict.INCONCLUSIVE, problems=(Problem.of("drift", rule, detail=detail),))


@dataclass(frozen=True)
class Row:
    """What is known of one operator, one output or one trial. It starts as not judged."""

    name: str
    index: int
    by: By = "nothing"
    """What judged it: our reference, LiteRT's kernels, or for an output, the trace that it is linked to."""
    judgement: Judgement = field(default=doubted("unjudged", "nothing judged it"))
    used: float | None = None
    """Of an operator that was traced: the largest share of its allowance that an element took."""
    count: int = 1
    """How many of the file's operators it is. A lowered operator is many, and so is one with subgraphs."""

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict


@dataclass(frozen=True, kw_only=True)
class Evidence:
    case: Case
    """The model, on the inputs that were judged in full."""
    runtime: RuntimeInfo
    precision: Precision
    expectation: Expectation
    operators: Sequence[Row]
    """A row for each operator of the graph."""
    outputs: Sequence[Row]
    """A row for each output of the model as it ships."""
    trials: Sequence[Row] = ()
    """A row for each operator that was to be tried on harder inputs."""
    untried: Sequence[str] = ()
    """The operators that couldn't be, since the target's outputs were made elsewhere."""
    faults: Sequence[Fault] = ()
    failure: Judgement | None = None
    """Why there is no whole answer, if there isn't."""
    link: Link | None = None
    """How the traced run's outputs agree with those of the model as it ships. None if there was no trace."""
    inputs: Sequence[int] = ()
    """Where each of the case's inputs stands among those that were given. Made-up ones come after those."""
    outcome: Outcome = field(default=Outcome(()))
    seconds: float = 0.0
    twin_runs: bool = True
    """Of a malformed model: whether the target runs its valid twin."""
    is_own: bool = False
    """Whether the question is if a user's model is safe, and not only if these answers are right."""
    marks: tuple[Match, ...] | None = None
    notes: tuple[str, ...] = ()
    repeated: tuple[Verdict, ...] = ()
    """The verdicts of two runs, where they disagreed."""
    signatures: Mapping[str, "Evidence"] = field(default_factory=dict)
    """The evidence on the model's other signatures, by name."""
    rewrites: tuple[str, ...] = ()
    """Those that made this model of the user's, to judge a repaired file against."""
    gated: bool = False
    """Whether the user asked for the detections to agree with the original's, or for their mAP to."""
    agreement: Agreement | None = None
    flaws: tuple[Flaw, ...] = ()
    signals: tuple[Signal, ...] = ()
    accuracy: Accuracy | None = None
    accepts_known: bool = False
    """Whether the user accepts the faults that known deviations account for."""

    def noting(self, note: str) -> "Evidence":
        return replace(self, notes=(*self.notes, note))


def blank_rows(case: Case) -> tuple[list[Row], list[Row]]:
    """Return a row for each operator and a row for each output, none of them judged."""
    graph = case.graph
    operators = [Row(op.name, op.index, count=op.count) for op in graph.operators]
    return operators, [Row(tensor.label, place) for place, tensor in enumerate(graph.outputs)]
