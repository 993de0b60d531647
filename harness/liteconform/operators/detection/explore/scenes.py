"""Paints anchors and inputs of the kinds that tell implementations apart."""

from dataclasses import dataclass

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.operators.common.space import Keys
from liteconform.operators.detection.generate import scenes as grids
from liteconform.operators.detection.options import Options

ANCHOR_STYLES = ("exact", "exact", "grid", "random", "pixels")
LAYOUTS = ("lattice", "clusters", "chain", "brink", "stack", "scatter", "still", "wild")
PALETTES = ("distinct", "ties", "threshold", "sparse", "none", "logits", "ends", "close")
HAZARDS = ("flat-anchors", "nan-scores", "infinite-scores", "nan-boxes", "vanishing-boxes")

Random = np.random.RandomState


@dataclass(frozen=True)
class Recipe:
    seed: int
    anchors: int
    classes: int
    anchor_style: str
    layouts: tuple[str, ...]
    palettes: tuple[str, ...]
    hazard: str


def paint(model: Keys, recipe: Recipe, inputs: int) -> Keys:
    """The keys `anchors` and `inputs`. Each input is a list of scenes, one for each image of the batch."""
    written = {key: value for key, value in model.items() if key not in model.get("omit", ())}
    options, random = Options.read(written | model.get("raw_options", {})), Random(recipe.seed)
    anchors = _anchors(recipe, random)

    def scene() -> Keys:
        layout, palette = (str(random.choice(each)) for each in (recipe.layouts, recipe.palettes))
        encodings = _encodings(layout, anchors, options, random)
        scores = _scores(palette, (recipe.anchors, recipe.classes), options.nms_score_threshold, random)
        _add_hazard(recipe.hazard, encodings, scores, options, random)
        return {"encodings": encodings.tolist(), "scores": scores.tolist()}

    return {
        "anchors": anchors.tolist(),
        "inputs": [[scene() for _ in range(model.get("batch", 1))] for _ in range(inputs)],
    }


def _anchors(recipe: Recipe, random: Random) -> Array:
    shape = (recipe.anchors, 2)
    if recipe.anchor_style == "exact":  # with powers of two, thresholds can be held to the letter
        anchors = np.hstack([random.randint(2, 7, shape) / 8, random.choice([0.125, 0.25, 0.5], shape)])
    elif recipe.anchor_style == "grid":
        anchors = grids.any_number(recipe.anchors).astype(np.float64).round(4)
    else:
        anchors = np.hstack([random.uniform(-0.1, 1.1, shape), random.uniform(0.03, 0.8, shape)])
        anchors = (anchors * 320).round() if recipe.anchor_style == "pixels" else anchors.round(3)
    if recipe.hazard == "flat-anchors":
        anchors[:, 2:] *= random.uniform(size=shape) > 0.3
    return anchors


def _encodings(layout: str, anchors: Array, options: Options, random: Random) -> Array:
    count = len(anchors)
    if layout in ("still", "scatter", "wild"):
        spread = {"still": 0, "scatter": 0.4, "wild": 3}[layout]
        return np.asarray((random.normal(0, spread, (count, 4)) * options.scales).round(4) + 0.0)
    targets = np.tile(anchors[random.randint(count)], (count, 1))
    if layout == "lattice":  # nested and touching boxes, whose IoUs are simple fractions
        targets[:, :2] += random.randint(-1, 2, (count, 2)) * targets[:, 2:] / random.choice([2, 4, 8])
        targets[:, 2:] = anchors[:, 2:]
    elif layout == "clusters":
        targets = anchors[random.randint(count, size=max(count // 4, 1))][
            random.randint(max(count // 4, 1), size=count)
        ]
        targets[:, :2] += random.normal(0, 0.12, (count, 2)) * targets[:, 2:]
        targets[:, 2:] *= np.exp(random.normal(0, 0.15, (count, 2)))
    elif layout in ("chain", "brink"):
        # Moved by this share of its size, a box has exactly the threshold's IoU with where it was.
        brink, axis = (1 - options.nms_iou_threshold) / (1 + options.nms_iou_threshold), random.randint(2)
        steps = random.uniform(0.55, 0.95, count) if layout == "chain" else random.choice([0.995, 1.005], count)
        places = np.cumsum(steps * brink) * targets[:, 2 + axis]
        targets[:, axis] += random.permutation(places) if random.randint(2) else places
    encodings = np.nan_to_num(grids.encode(targets, anchors, options.scales), posinf=0, neginf=0)
    return encodings if layout == "lattice" else encodings.round(5)


def _scores(palette: str, shape: tuple[int, int], threshold: float, random: Random) -> Array:
    edge = float(np.clip(threshold, -8, 8))
    scores = random.uniform(min(edge - 0.2, 0) if edge < 0 else 0, max(edge + 0.2, 1) if edge >= 1 else 1, shape).round(
        4
    )
    under = edge - random.uniform(0.01, max(edge, 0.1), shape).round(3)
    if palette == "ties":
        scores = random.choice(scores.ravel()[:3], shape)
    elif palette in ("threshold", "close"):
        centre = edge if palette == "threshold" else float(np.float32(max(edge, 0) + 0.25))
        step = max(
            float(np.spacing(np.float32(abs(centre)))), 1e-30
        )  # never a subnormal, which a runtime may take for 0
        scores = np.where(random.randint(3, size=shape), centre + random.randint(-1, 2, shape) * step, scores)
    elif palette in ("sparse", "none"):
        scores = np.where(random.uniform(size=shape) < (palette == "sparse") * 2 / scores.size, scores, under)
    elif palette == "logits":
        scores = random.normal(0, 4, shape).round(3)
    elif palette == "ends":
        scores = random.choice([0.0, -0.0, 1.0, -1.0, 0.5], shape)
    if random.randint(3) == 0:  # one class to an anchor, as a trained detector has it
        scores = np.where(np.arange(shape[1]) == random.randint(shape[1], size=(shape[0], 1)), scores, under)
    return scores


def _add_hazard(hazard: str, encodings: Array, scores: Array, options: Options, random: Random) -> None:
    anchor = random.randint(len(scores))
    if hazard == "nan-scores":
        scores[anchor, random.randint(scores.shape[1]) if random.randint(2) else slice(None)] = np.nan
    elif hazard == "infinite-scores":
        scores[anchor, random.randint(scores.shape[1])] = random.choice([np.inf, -np.inf])
    elif hazard == "nan-boxes":
        encodings[anchor, random.randint(4)] = np.nan
    elif hazard == "vanishing-boxes":
        column = random.randint(2, 4)
        encodings[anchor, column] = -30 * options.scales[column]
