"""The class that adapters extend, and what they are given."""

from __future__ import annotations

import abc
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray


@dataclass(frozen=True)
class Setting:
    """A runtime's knob. With an integer default it takes a whole number from 1 up, otherwise text."""

    default: int | str
    choices: tuple[int | str, ...] = ()
    """All the valid values, where they can be listed."""


@dataclass(frozen=True)
class TensorInfo:
    """An input or output, as the file declares it."""

    dtype: str
    shape: Sequence[int] | None = None
    scale: float | None = None
    """None unless the tensor is quantised, with one scale for all of it."""
    zero_point: int = 0
    per_channel: Sequence[Any] = ()
    """With a scale for each channel: the scales and the zero points, as nested lists that broadcast against it."""


@dataclass(frozen=True)
class Interface:
    """A model's inputs and outputs, in the file's order. Names may be empty or repeated."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    input_info: Sequence[TensorInfo] = ()
    output_info: Sequence[TensorInfo] = ()


def tensorflow_package() -> str:
    """The build without GPU support is smaller, but exists only for x86-64."""
    return "tensorflow-cpu" if platform.machine() == "x86_64" else "tensorflow"


class UnavailableSettingError(Exception):
    """This build of the runtime, or this machine, lacks what a setting asks for."""


def require_choice(key: str, value: object, available: Sequence[object]) -> None:
    if value not in available:
        raise UnavailableSettingError(
            f"{key}={value} isn't available; this build has {', '.join(map(str, available)) or 'none'}"
        )


class Adapter(abc.ABC):
    """Converts, loads and runs one model.

    An adapter feeds a runtime in the form that its API asks for, and hands back what it returned. It may undo the
    API's own encoding of a type, where that loses nothing. It never repairs, reshapes, rounds or pads an answer, and
    never refuses on the runtime's behalf. An exception from the runtime is its refusal.
    """

    name: ClassVar[str]
    packages: ClassVar[tuple[str, ...]] = ()
    """What to install, the runtime's own distribution first."""
    install_command: ClassVar[str] = ""
    """How to get a runtime that has no `packages`. The system's Pythons are searched for it."""
    modules: ClassVar[tuple[str, ...]] = ()
    """The top-level modules that a Python must have for this adapter to work."""
    converter: ClassVar[str] = ""
    """A converter from another project, which shares the blame and is named in reports."""
    valid_settings: ClassVar[Mapping[str, Setting]] = {}
    prints_errors: ClassVar[bool] = False
    """Whether the runtime prints its reason for refusing, and raises nothing useful."""
    fallback_message: ClassVar[str] = ""
    """What the runtime prints when it quietly uses another backend than the one that was asked for."""
    real_outputs: ClassVar[bool] = False
    """Whether its API gives a quantised output as real numbers in float32, which are then judged as they are."""
    remarks: ClassVar[Mapping[str, str]] = {}
    """By version, what readers of a report should know."""

    caching: bool = True
    """Whether a file that `convert` returns will be kept. If not, there is no need to write one."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings

    @classmethod
    @abc.abstractmethod
    def start(cls) -> dict[str, str]:
        """Switch telemetry off, import the runtime, and return versions by package, the runtime's own first.

        Called once per worker. Cases run in forks of that process, so start no threads and open no devices here.
        """

    def check_settings(self) -> None:  # noqa: B027
        """Raise UnavailableSettingError if need be, lest a missing backend pass for a refusal of every model."""

    def convert(self, model: Path) -> Path:
        """Return the file that `load` takes. A new file is cached, and `load` may then be called without this."""
        return model

    @abc.abstractmethod
    def load(self, path: Path, interface: Interface) -> None: ...

    @abc.abstractmethod
    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        """Run the loaded model once. Inputs and outputs are in the interface's order."""


def converts(adapter: type[Adapter]) -> bool:
    return adapter.convert is not Adapter.convert
