"""The rows of the page's matrix. A case counts towards every feature that it has."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from liteconform.operators.registry import entries, entry_of
from liteconform.reports.scores import is_operator_case
from liteconform.results import CaseInfo, Expect

_SECTIONS = {
    Expect.ANSWER: ("SSD post-processing", "The detection operator and RESHAPE, in valid models."),
    Expect.ANSWER_OR_REFUSAL: ("Extensions", "TFLite itself refuses these models, so a runtime may too."),
    Expect.REFUSAL: ("Malformed models", "A runtime should refuse these models."),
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
    found, builtins = [], [*filter(is_operator_case, cases)]
    for expect, (title, remark) in _SECTIONS.items():
        members = [case for case in cases if case.expect == expect and not is_operator_case(case)]
        titles = _titles(expect, members)
        by_tag: dict[str, list[CaseInfo]] = defaultdict(list)
        for case in members:
            for tag in _tags(case):
                by_tag[tag].append(case)
        features = [Feature(f"{expect}:{tag}", name, by_tag.pop(tag)) for tag, name in titles.items() if tag in by_tag]
        named = [feature.cases for feature in features]
        features += [
            Feature(f"{expect}:{tag}", family_title(tag), each) for tag, each in by_tag.items() if each not in named
        ]
        if members:
            found.append(Section(Feature(expect.value, title, members), remark, features))
        if builtins and expect == Expect.ANSWER:
            found.append(
                Section(Feature("operators", "All other operators", builtins), "The Operators tab has each.", [])
            )
    return found


def family_title(name: str) -> str:
    return "Fused blocks" if name == "company" else name


def _titles(expect: Expect, cases: Sequence[CaseInfo]) -> dict[str, str]:
    if expect == Expect.REFUSAL:
        return {case.family: entry.title for case in cases if (entry := entry_of(case.properties))}
    tables = (each.features if expect == Expect.ANSWER else each.extension_titles for each in entries().values())
    return {tag: title for table in tables for tag, title in table.items()}


def _tags(case: CaseInfo) -> Sequence[str]:
    if case.expect == Expect.ANSWER_OR_REFUSAL and (entry := entry_of(case.properties)):
        return entry.extensions(case.properties) or [case.family]  # by what makes it one, and nothing else
    is_fast = case.expect == Expect.ANSWER and case.properties.get("use_regular_nms") is False
    return [*(case.tags if case.expect == Expect.ANSWER and case.tags else [case.family]), *["fast-nms"] * is_fast]
