"""What quantising or a reduced precision cost, in words: collapsed heads, lost signal and mAP."""

import json
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from liteconform.results import Accuracy, Flaw, Measured, Result, Signal, Suspect

HEADINGS = ("", "verdict", "mAP", "mAP50", "size", "time here")
_SCALE = "At 20 dB the noise is a tenth of the signal, and at 0 dB it is as large."


def flaw_in_words(flaw: Flaw) -> str:
    *others, last = flaw.holds
    shared = ", since a CONCATENATION gives unlike values one range" * flaw.is_joined
    return (
        f"its {', '.join(others)}{' and ' * bool(others)}{last} can't be told apart, because {flaw.tensor} is "
        f"quantised in steps of {flaw.step:.3g}{shared} ({flaw.detail})"
    )


def signal_lines(signal: Signal) -> Iterator[str]:
    """Yield how much signal reaches the outputs, and then a few lines on each operator that is to blame."""
    if signal.against == "single":
        said = lost_to_precision(signal)
        yield f"{said[0].upper()}{said[1:]}. {_SCALE}"
        return
    if signal.outputs is not None:
        yield f"Against the float model, the outputs have a signal-to-noise ratio of {signal.outputs:.0f} dB. {_SCALE}"
    if signal.unmatched:
        yield f"{signal.unmatched} of {len(signal.layers)} layers have no counterpart there, and weren't measured."
    spread = "That noise adds up over many layers, and no one of them loses enough to be worth leaving in float."
    yield "These layers lose most:" if signal.suspects else spread
    for number, each in enumerate(signal.suspects, 1):
        reach = "" if each.effect is None else f", and {each.effect:.0f} dB at the outputs from its noise alone"
        yield f"{number}. Operator {each.index}, {each.operator}, has {each.own:.0f} dB by itself{reach}."
        yield f"   {each.detail[0].upper()}{each.detail[1:]}."
    if named := [each for each in signal.suspects if each.regex]:
        yield "To leave them in float, add these to the end of your recipe for ai-edge-quantizer:"
        yield from (f"   {_recipe(each)}{',' * (each is not named[-1])}" for each in named)


def lost_to_precision(signal: Signal) -> str:
    (worst,) = signal.suspects
    return (
        f"against single precision the outputs have a signal-to-noise ratio of {signal.outputs:.0f} dB, and most is "
        f"lost at operator {worst.index}, {worst.operator}, where {worst.detail}"
    )


def _recipe(suspect: Suspect) -> str:
    return json.dumps({"regex": suspect.regex, "operation": "*", "algorithm_key": "no_quantize"})


def drop_in_words(accuracy: Accuracy) -> str:
    """Say how the mAP stands against the first baseline's, and how sure that is."""
    first, drop = accuracy.baselines[0], round(accuracy.drop, 3)
    if not first.map:
        return f"{first.name} has an mAP of 0, so no drop could show; check the preprocessing and the classes' names"
    said = f"its mAP is {abs(drop):.3f} {'lower' if drop > 0 else 'higher'} than" if drop else "its mAP is the same as"
    said += f" that of {first.name}"
    if accuracy.margin and accuracy.margin >= 0.0005:
        chance = ", so that may be chance" * (0 < abs(drop) < accuracy.margin)
        said += f", give or take {accuracy.margin:.3f} with {accuracy.photos} photos{chance}"
    elif accuracy.photos < 3:
        said += ", but there are too few photos to be sure"
    return f"{said}, and the most that you allow is {accuracy.most_drop:g}" if accuracy.fails else said


def choices(results: Sequence[Result], standings: Sequence[str]) -> list[list[str]]:
    """Return the rows from which a deployer chooses: the baselines, and then each result that has an mAP."""
    found = [(result.accuracy, word) for result, word in zip(results, standings, strict=True) if result.accuracy]
    rows = [(each, each.standing) for accuracy, _ in found[:1] for each in accuracy.baselines]
    rows += ((accuracy.own, word) for accuracy, word in found if not _is_the_baseline(accuracy, word))
    return [_row(each, word) for each, word in rows]


def _is_the_baseline(accuracy: Accuracy, standing: str) -> bool:
    """Tell whether a target's row would only repeat that of this model on LiteRT."""
    own, baseline = accuracy.own, accuracy.baselines[-1]
    is_litert = own.name.split()[0] == "litert" and "(" not in own.name
    return is_litert and (own.map, own.size, standing) == (baseline.map, baseline.size, baseline.standing)


def choices_table(rows: Sequence[Sequence[str]]) -> str:
    return tabulate(rows, HEADINGS, disable_numparse=True) if rows else ""


def _row(each: Measured, standing: str) -> list[str]:
    return [
        each.name,
        standing,
        f"{each.map:.3f}",
        f"{each.map50:.3f}",
        megabytes(each.size),
        milliseconds(each.seconds),
    ]


def megabytes(size: int) -> str:
    return f"{size / 1e6:.2f} MB"


def milliseconds(seconds: float | None) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms" if seconds else "-"
