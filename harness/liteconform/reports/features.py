"""The rows of the page's matrix. A case counts towards every feature that it has."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from liteconform.results import CaseInfo, Expect

_TITLES = {
    "batch": "Batch of one",
    "max-detections": "max_detections",
    "classes-per-detection": "Classes per detection",
    "regular-nms": "Regular NMS",
    "quantised": "Quantised inputs",
    "thresholds": "Thresholds",
    "ties": "Ties",
    "declared-shapes": "Declared shapes",
    "reshape": "RESHAPE",
    "whole-model": "Whole models",
    "suppression": "Suppression",
    "decoding": "Box decoding",
    "classes": "Classes and background",
    "scores": "Scores",
    "slots": "Output slots",
    "outputs": "Output order and types",
    "options": "Options",
    "coco-size": "COCO size",
    "random": "Random scenes",
}
_EXTENSIONS = {"batch": "Batch over one", "quantised": "int8 inputs"}
_MALFORMED = {"malformed": "Post-processing", "reshape": "RESHAPE"}
_SECTIONS = {
    Expect.ANSWER: ("Valid models", "Only a right answer counts.", _TITLES),
    Expect.ANSWER_OR_REFUSAL: ("Extensions", "TFLite itself refuses these, so refusing is no fault.", _EXTENSIONS),
    Expect.REFUSAL: ("Malformed models", "Refusing is right, where the valid twin runs.", _MALFORMED),
}


@dataclass(frozen=True)
class Feature:
    id: str
    title: str
    cases: list[CaseInfo]


@dataclass(frozen=True)
class Section:
    total: Feature
    remark: str
    features: list[Feature]


def sections(cases: Sequence[CaseInfo]) -> list[Section]:
    found = []
    for expect, (title, remark, titles) in _SECTIONS.items():
        members = [case for case in cases if case.expect == expect]
        by_tag: dict[str, list[CaseInfo]] = defaultdict(list)
        for case in members:
            for tag in _tags(case):
                by_tag[tag].append(case)
        features = [Feature(f"{expect}:{tag}", name, by_tag.pop(tag)) for tag, name in titles.items() if tag in by_tag]
        named = [feature.cases for feature in features]
        features += [Feature(f"{expect}:{tag}", tag, each) for tag, each in by_tag.items() if each not in named]
        if members:
            found.append(Section(Feature(expect.value, title, members), remark, features))
    return found


def _tags(case: CaseInfo) -> Sequence[str]:
    family = [case.id.rpartition("/")[0] or case.id]
    if case.expect == Expect.ANSWER_OR_REFUSAL:
        # By what makes it an extension: a batch of uint8 inputs says nothing about int8.
        dtypes = [case.properties.get(f"{name}_dtype") for name in ("boxes", "scores")]
        holds = {"batch": case.properties.get("batch", 1) != 1, "quantised": "int8" in dtypes}
        return [tag for tag in holds if holds[tag]] or family
    return family if case.expect == Expect.REFUSAL else case.tags or family
