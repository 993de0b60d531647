"""A run's cases, without holding all their tensors."""

from collections.abc import Callable, Iterable

from liteconform.model.case import Case
from liteconform.operators.describe import describe
from liteconform.results import CaseInfo

_HELD_BYTES = 32 << 20


class CaseStore:
    """Builds each case at once, so that a mistake in any shows before the run. Only so many are kept from then."""

    def __init__(self, builders: Iterable[Callable[[], Case]]) -> None:
        self.infos: list[CaseInfo] = []
        self._sources: list[Case | Callable[[], Case]] = []
        room = _HELD_BYTES
        for build in builders:
            case = build()
            self.infos.append(describe(case))
            size = sum(_size(each) for each in (case, case.twin) if each)
            self._sources.append(case if size <= room else build)
            room -= size if size <= room else 0

    def __len__(self) -> int:
        return len(self._sources)

    def take(self, index: int) -> Case:
        source = self._sources[index]
        return source if isinstance(source, Case) else source()


def _size(case: Case) -> int:
    return len(case.model) + len(case.inputs) * sum(array.nbytes for array in case.inputs[0].values())
