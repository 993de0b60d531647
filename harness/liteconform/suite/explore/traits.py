"""What is unusual about a case. Once it is shrunk, what is left is what its fault needs."""

from liteconform.operators.common.space import Space
from liteconform.results import CaseInfo, Property

_PLAIN: dict[str, Property] = {"operators": [], "dynamic_batch": False, "input_dtype": ["float32"]}
# Several values that are likely to meet one and the same fault.
_ALIKE = {"uint8": "8-bit", "int8": "8-bit", "empty": "absent"}


def traits(case: CaseInfo, space: Space) -> frozenset[str]:
    found, plain = set(), {**_PLAIN, **space.plain}
    for name, value in case.properties.items():
        if name in space.usual_ranges and isinstance(value, int | float):
            low, high = space.usual_ranges[name]
            found |= {f"{name} < {low}"} if value < low else {f"{name} > {high}"} if value > high else set()
        elif name in plain:
            unusual = _members(value) - _members(plain[name])
            found |= {f"{name} = {_ALIKE.get(member, member)}" for member in unusual}
    return frozenset(found)


def _members(value: Property) -> set[str]:
    return set(value) if isinstance(value, list) else {str(value).lower()}
