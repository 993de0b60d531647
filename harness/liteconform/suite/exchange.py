"""A suite as plain files, for a runner in any language, and that runner's outputs read back."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from liteconform.errors import InputError, naming
from liteconform.inputs.arrays import read_inputs, read_outputs, write_arrays
from liteconform.inputs.own import signature_case
from liteconform.judging.baseline import expected_outputs
from liteconform.judging.lab import Lab
from liteconform.judging.lively import livelier
from liteconform.judging.targets import Captured
from liteconform.judging.trace import exposed
from liteconform.judging.trials import hard_cases
from liteconform.judging.units import units
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import other_signatures, signature_model
from liteconform.model.graph import Graph
from liteconform.operators.describe import describe, is_whole_model
from liteconform.results import Expect, Failure, Verdict
from liteconform.support import guard, limits
from liteconform.support.files import check_format, folder_name, read_bytes, update_atomically, write_atomically

FORMAT = 1
MANIFEST = "manifest.json"
_TWIN, TRACE, _HARD = "twin", "trace", "hard_"


class _Listing(msgspec.Struct, frozen=True):
    id: str
    """Also the case's folder."""
    hash: str
    expect: Expect
    inputs: int
    outputs: list[str]
    tags: tuple[str, ...] = ()
    seed: int | None = None
    why: str = ""
    links: tuple[str, ...] = ()
    trace: bool = False
    made_up: int = 0
    """How many of the last inputs aren't the user's."""


class _Manifest(msgspec.Struct, frozen=True):
    format: int
    cases: list[_Listing]


def export(lab: Lab, cases: Sequence[Case], folder: Path, trace: bool = False) -> None:
    """Adds to what the folder holds, and never touches a runner's outputs. Each signature is a case of its own."""
    cases = [each for case in cases for each in _by_signature(case)]
    given = {case.id: len(case.inputs) for case in cases}
    cases = [livelier(case, lab.kernel_sets)[0] if trace and is_own(case) else case for case in cases]
    listings = {listing.id: listing for listing in _read_manifest(folder)} if (folder / MANIFEST).exists() else {}
    for case in cases:
        if case.id in listings and listings[case.id].hash != case.hash and any((folder / case.id).glob("output_*.npz")):
            raise InputError(
                f"{folder / case.id} holds outputs for another version of this case; export to a new folder"
            )
        model = folder / case.id / "model.tflite"
        if case.id not in listings and model.is_file() and model.read_bytes() != case.model:
            raise InputError(f"{model} isn't from an export, and would be lost; export to another folder")
    for case in cases:
        _write_case(lab, case, folder / case.id)
        if traced := trace and is_whole_model(case):
            _write_files(_exposed(case), folder / case.id / TRACE)
        for unit, hard in hard_cases(case, lab.kernel_sets) if trace and is_own(case) else ():
            _write_files(hard, folder / case.id / TRACE / f"{_HARD}{unit.op.index}")
        names = list(case.graph.output_keys)
        listings[case.id] = _Listing(
            case.id,
            case.hash,
            describe(case).expect,
            len(case.inputs),
            names,
            case.tags,
            case.seed,
            case.why,
            case.links,
            traced,
            len(case.inputs) - given[case.id],
        )
    update_atomically(
        folder / MANIFEST, msgspec.json.format(msgspec.json.encode(_Manifest(FORMAT, [*listings.values()])))
    )


def read_exported(lab: Lab, folder: Path) -> list[tuple[Case, Captured]]:
    """Return each case, with what the runner left for it, for its twin, and for its trace."""
    found = []
    for listing in _read_manifest(folder):
        home = folder / listing.id
        case, twin_runs = _read_case(listing, home), True
        if listing.expect == Expect.REFUSAL:
            case = replace(case, twin=_read_case(listing, home / _TWIN))
            twin_runs = (home / _TWIN / "output_0.npz").exists()
        traced = _read_outcome(_exposed(case), home / TRACE) if listing.trace else None
        tried: dict[int, tuple[Case, Outcome]] = {}
        for unit in units(case.graph) if is_own(case) else ():
            hard = home / TRACE / f"{_HARD}{unit.op.index}"
            count = len([*hard.glob("input_*.npz")])
            if count and ((hard / "output_0.npz").exists() or (hard / "refused.txt").exists()):
                alone = _read_case(msgspec.structs.replace(listing, inputs=count), hard)
                tried[unit.op.index] = alone, _read_outcome(alone, hard)
        found.append((case, Captured(lab, _read_outcome(case, home), traced, tried, twin_runs, listing.made_up)))
    outcomes = [target.outcome for _, target in found]
    if all(each.failure and each.failure.verdict == Verdict.UNAVAILABLE and not each.outputs for each in outcomes):
        raise InputError(f"{folder}: no case has outputs yet; put an output_0.npz beside each input_0.npz, and so on")
    return found


def is_own(case: Case) -> bool:
    return "/" not in case.id


def _by_signature(case: Case) -> list[Case]:
    if not (others := other_signatures(case.model)):
        return [case]
    first = replace(case, model=signature_model(case.graph, None))
    return [first, *(replace(signature_case(case, name), id=f"{case.id}.{folder_name(name)}") for name in others)]


def _exposed(case: Case) -> Case:
    return Case(case.id, exposed(case.graph, units(case.graph))[0], case.inputs)


def _write_files(case: Case, home: Path) -> None:
    write_atomically(home / "model.tflite", case.model)
    for index, arrays in enumerate(case.inputs):
        write_arrays(home / f"input_{index}.npz", arrays)
    for index in itertools.count(len(case.inputs)):  # those of an earlier export, which had more
        if not (stale := home / f"input_{index}.npz").exists() or guard.is_input(stale):
            break
        stale.unlink()
        (home / f"expected_{index}.npz").unlink(missing_ok=True)


def _write_case(lab: Lab, case: Case, home: Path) -> None:
    _write_files(case, home)
    if case.twin:
        _write_case(lab, case.twin, home / _TWIN)
    else:
        for index, arrays in enumerate(expected_outputs(lab.baseline(case))):
            write_arrays(home / f"expected_{index}.npz", arrays)


def _read_manifest(folder: Path) -> list[_Listing]:
    path = folder / MANIFEST
    try:
        fields = msgspec.convert(json.loads(read_bytes(path)), dict[str, object])
        check_format(path, fields.get("format"), FORMAT)
        return msgspec.convert(fields, _Manifest).cases
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from error


def _read_case(listing: _Listing, home: Path) -> Case:
    model = read_bytes(home / "model.tflite", limits.MODEL_BYTES)
    with naming(home / "model.tflite"):
        graph = Graph(model)
    inputs = tuple(read_inputs(home / f"input_{index}.npz", graph) for index in range(listing.inputs))
    return Case(listing.id, model, inputs, tags=listing.tags, seed=listing.seed, why=listing.why, links=listing.links)


def _read_outcome(case: Case, home: Path) -> Outcome:
    outputs = []
    for index in range(len(case.inputs)):
        if (path := home / f"output_{index}.npz").exists():
            outputs.append(read_outputs(path, case.graph))
        elif (refusal := home / "refused.txt").exists():
            message = read_bytes(refusal).decode("utf-8-sig", errors="replace").strip()[:1500]
            return Outcome(tuple(outputs), Failure(Verdict.REFUSED, None, message or "no reason was given"))
        else:
            return Outcome(
                tuple(outputs), Failure(Verdict.UNAVAILABLE, None, f"there is no {path.name} and no refused.txt")
            )
    return Outcome(tuple(outputs))
