"""--liteconform-shard, which deals cases as `run --shard` does. Other tests run in every shard."""

from collections.abc import Mapping

import pytest

from liteconform.suite.select import parse_shard, share

SELECTED = pytest.StashKey[dict[object, list[str]]]()
"""For each runtime, the cases of all the shards."""


def keep_share(config: pytest.Config, items: list[pytest.Item], ours: Mapping[pytest.Item, tuple[str, object]]) -> None:
    """`ours` has the case and the runtime of each of the suite's tests, as they were collected."""
    chosen = set(items)
    tests = [test for item, test in ours.items() if item in chosen]  # in the suite's order, even if a plugin shuffles
    selected = config.stash.setdefault(SELECTED, {})
    for case, runtime in tests:
        selected.setdefault(runtime, []).append(case)
    index, count = parse_shard(config.option.liteconform_shard)
    kept = {(case, runtime) for runtime, cases in selected.items() for case in share(cases, index, count)}
    config.hook.pytest_deselected(items=[item for item in items if item in ours and ours[item] not in kept])
    items[:] = [item for item in items if item not in ours or ours[item] in kept]
