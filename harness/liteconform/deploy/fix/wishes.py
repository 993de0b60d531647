"""What a repair is to leave out, and what it may put up with."""

import difflib
from dataclasses import dataclass

from liteconform.deploy.fix.rewrites import REWRITES, floats, scaling
from liteconform.deploy.fix.rewrites.base import Rewrite
from liteconform.deploy.fix.rewrites.weights import NARROW_WEIGHTS
from liteconform.errors import InputError
from liteconform.model.graph import Graph

_NAMES = (
    *(rewrite.name for rewrite in REWRITES),
    "inferred-shapes",
    "operator-codes",
    "unknown-constants",
    NARROW_WEIGHTS,
    scaling.NAME,
    floats.FLOAT_HEAD,
)


@dataclass(frozen=True)
class Wishes:
    without: tuple[str, ...] = ()
    """The names of the rewrites that the user declines."""
    accepts_known: bool = False
    """Whether a wrong answer that a known deviation accounts for needs no repair."""
    original: Graph | None = None
    """The model whose quantisation steps a copy's convolutions are held to, if not to float32's own accuracy."""
    collapsed: tuple[int, ...] = ()
    """The indices of the model's tensors whose quantisation is too coarse for its detections."""

    def __post_init__(self) -> None:
        for name in (name for name in self.without if name not in _NAMES):
            hint = "".join(f" (did you mean {each}?)" for each in difflib.get_close_matches(name, _NAMES, 1))
            raise InputError(f"there is no rewrite named {name!r}{hint}; the rewrites are {', '.join(sorted(_NAMES))}")

    def allow(self, rewrite: Rewrite) -> bool:
        return rewrite.name not in self.without
