"""What an app would show, in words."""

from collections import Counter
from collections.abc import Sequence

from liteconform.results import Agreement, Match, Move

_KINDS = ("missing", "extra", "moved")
_MOST_MOVES = 4
_LOST = 3.4e38
"""The distance that stands for one between a finite number and one that isn't."""


def headline(agreement: Agreement) -> str:
    """For all the inputs together, in a few words."""
    if agreement.gated and not agreement.matches:
        seen = (
            f"the highest score is {score(agreement.highest, agreement.above)}"
            if agreement.highest
            else "no score is near"
        )
        return f"the gate compared nothing, since nothing scores {agreement.above:g} or more ({seen})"
    if agreement.reading:
        return tally(agreement.matches, agreement.above)
    if not agreement.moves:
        return "the outputs can't be compared"
    moves = "; ".join([moved(move) for move in agreement.moves if move.value][:_MOST_MOVES])
    return moves or "the outputs are identical"


def tally(matches: Sequence[Match], above: float) -> str:
    counts = Counter(match.kind for match in matches)
    total, line = len(matches) - counts["extra"], f"at or above {above:g}"
    if kinds := [kind for kind in _KINDS if counts[kind]]:
        changes = " and ".join(f"{counts[kind]} {kind}" for kind in kinds)
        return f"{changes} detection{'s' * (counts[kinds[-1]] != 1)} {line}, where the original has {total or 'none'}"
    if total:
        return f"the same {'detection' if total == 1 else f'{total} detections'} {line}"
    return f"neither it nor the original finds anything {line}"


def changes(agreement: Agreement, kinds: Sequence[str] = _KINDS) -> list[str]:
    """A sentence for each detection that is missing, extra or moved; or for each output, if there are no detections."""
    found = [
        f"{agreement.inputs[match.input]}: {change(match, agreement.above)}"
        for match in agreement.matches
        if match.kind in kinds
    ]
    return found + [f"{agreement.inputs[move.input]}: {moved(move)}" for move in agreement.moves if move.value]


def change(match: Match, above: float) -> str:
    other = None if match.partner_score is None else score(match.partner_score, above)
    if match.kind == "extra":
        compared = f"the original gives it {other}" if other else "the original has none"
    else:
        compared = f"this runtime gives it {other}" if other else "this runtime has none"
    side = "" if match.kind == "extra" else " in the original"
    aside = "; LiteRT's own kernel sets disagree about it too" if match.disputed else ""
    place = f" in image {match.image} of the batch" if match.image else ""
    scored = f"{class_name(match)}, score {score(match.score, above)}{side}"
    return f"{match.kind} detection{place}: {scored} ({compared}{aside})"


def original(agreement: Agreement) -> str:
    """Return what the detections were compared with."""
    return f"{agreement.against or 'the original'} {'in our reference run' if agreement.by_reference else 'on LiteRT'}"


def class_name(match: Match) -> str:
    return match.name or f"class {match.label}"


def score(value: float, line: float) -> str:
    """With as many digits as it takes to be on its own side of the line."""
    shown = (f"{value:.{digits}f}" for digits in range(3, 8))
    return next((text for text in shown if (float(text) >= line) == (value >= line)), repr(value))


def moved(move: Move) -> str:
    if move.value >= _LOST:
        return f"{move.tensor} is NaN or infinite on one side only"
    return f"{move.tensor} moves by up to {move.value:.3g} (it spans {move.low:.3g} to {move.high:.3g})"
