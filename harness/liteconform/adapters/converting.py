"""An adapter whose runtime has files of its own, which can be looked into."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from liteconform.adapters.base import Adapter, Interface


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str = ""
    shape: Sequence[int] | None = None
    """With -1 for a size that is left open."""
    reals: bool = False
    """Whether a quantised input is fed as real numbers in float32, though it is declared as integers."""


@dataclass(frozen=True)
class Contents:
    inputs: Sequence[Port]
    outputs: Sequence[str]
    inner: Sequence[str]
    """The other tensors that can be made outputs without changing what is computed."""
    needs: str = ""
    """Another file that holds a part of it."""


class Converting(Adapter):
    fuses_int8: ClassVar[bool] = False
    """Whether it fuses int8 operators only while their tensors aren't outputs. If so, `optimise` shows its graph."""

    @abc.abstractmethod
    def contents(self, path: Path) -> Contents: ...

    def expose(self, path: Path, interface: Interface) -> Path:
        """Return a file that `load` can give this interface, whose inputs and outputs may be inner tensors."""
        return path

    def optimise(self, path: Path) -> Path:
        """A file with the graph as the runtime would run it."""
        return path
