"""The class that adapters extend, and what they are given."""

from __future__ import annotations

import abc
import ctypes
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

_AT_HWCAP, _HWCAP_ASIMDHP = 16, 1 << 10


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
    """NumPy's name for it."""
    shape: Sequence[int] | None = None
    """None where the file gives none."""
    scale: float | None = None
    """None unless the tensor is quantised, with one scale for all of it."""
    zero_point: int = 0
    """The one that goes with `scale`."""
    per_channel: Sequence[Any] = ()
    """With a scale for each channel: the scales and the zero points, as nested lists that broadcast against it."""
    role: str = ""
    """Of a detector's output: "boxes", "classes", "scores" or "num_detections"."""
    role_shape: Sequence[int] = ()
    """The shape that TFLite gives an output with a role, which files often don't declare."""
    first_class: int = 0
    """Of the classes: the column of the scores that is class 0. It is 1 where there is a background column."""
    nchw: bool = False
    """Of an input: whether the model is NCHW, since it begins by transposing its first input by [0, 2, 3, 1].
    Of an output: whether it is, since it is the result of transposing back.
    """


@dataclass(frozen=True)
class Interface:
    """A model's inputs and outputs, in the file's order. Names may be empty or repeated."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    input_info: Sequence[TensorInfo] = ()
    output_info: Sequence[TensorInfo] = ()


@dataclass(frozen=True)
class Packed:
    """How a runtime gives a detector's four outputs as one table, with a row for each detection."""

    columns: Sequence[str]
    """In order: class, score, ymin, xmin, ymax and xmax, and perhaps image. A column of any other name is ignored."""
    by_score: bool = True
    """Whether the rows come with the best first. If not, their order means nothing."""
    counts_background: bool = False
    """Whether its class is the column of the scores, so that a background column is class 0."""

    def __post_init__(self) -> None:
        if missing := [name for name in ("class", "score", "ymin", "xmin", "ymax", "xmax") if name not in self.columns]:
            raise ValueError(f"Packed needs a column named {missing[0]!r}")


def tensorflow_package() -> str:
    """The build without GPU support is smaller, but exists only for x86-64."""
    return "tensorflow-cpu" if platform.machine() == "x86_64" else "tensorflow"


def llvm_name(settings: Mapping[str, Any]) -> str:
    """Return LLVM's name for the Arm processor that `cpu=` names, if there is one. Only QEMU has a `max`."""
    return "generic" if settings.get("cpu") == "max" else str(settings.get("cpu", ""))


class UnavailableSettingError(Exception):
    """This build of the runtime, or this machine, lacks what a setting asks for."""


def require_choice(key: str, value: object, available: Sequence[object]) -> None:
    if value not in available:
        raise UnavailableSettingError(
            f"{key}={value} isn't available; this build has {', '.join(map(str, available)) or 'none'}"
        )


def require_float16() -> None:
    """Stop where a runtime would quietly compute in float32, and so be judged too mildly."""
    if not (platform.machine() == "aarch64" and ctypes.CDLL(None).getauxval(_AT_HWCAP) & _HWCAP_ASIMDHP):
        raise UnavailableSettingError("precision=half needs a processor with float16, such as cpu=cortex-a76")


class Adapter(abc.ABC):
    """Converts, loads and runs one model.

    An adapter feeds a runtime in the form that its API asks for, and hands back what it returned. It may undo the
    API's own encoding of a type, where that loses nothing. It never repairs, reshapes, rounds or pads an answer, and
    never refuses on the runtime's behalf. An exception from the runtime is its refusal. Where the runtime has
    conventions of its own, the adapter declares them, and the harness translates.
    """

    name: ClassVar[str]
    """What follows `-r`."""
    packages: ClassVar[tuple[str, ...]] = ()
    """What to install, the runtime's own distribution first."""
    arm_packages: ClassVar[tuple[str, ...]] = ()
    """What it takes to load and run a file under `cpu=`, for which the host converts. Without them, it has no `cpu`.
    They are Debian's packages if it has no `packages`.
    """
    compiles: ClassVar[bool] = False
    """Whether `convert` writes machine code, and so is told the `cpu`. Otherwise one file serves every processor."""
    chooses_precision: ClassVar[bool] = False
    """Whether its precision depends on the processor, unless an app sets it. `own_precision` then tells which it is."""
    shares_process: ClassVar[bool] = False
    """Whether models may follow each other in one process. A case whose result is new is then run again alone."""
    packs: ClassVar[bool] = False
    """Whether each model takes so long that the suite's small cases are worth running side by side in one graph."""
    install_command: ClassVar[str] = ""
    """How to get a runtime that has no `packages`. The system's Pythons are searched for it."""
    modules: ClassVar[tuple[str, ...]] = ()
    """The top-level modules that a Python must have for this adapter to work. Conversions are cached until these
    change, so leave this empty if `convert` calls a program that may change apart from them.
    """
    converter: ClassVar[str] = ""
    """A converter from another project, which shares the blame and is named in reports."""
    suffix: ClassVar[str] = ".tflite"
    """How the files that it loads end. One that converts sets its own."""
    valid_settings: ClassVar[Mapping[str, Setting]] = {}
    """By key."""
    prints_errors: ClassVar[bool] = False
    """Whether the runtime prints its reason for refusing, and raises nothing useful."""
    fallback_message: ClassVar[str] = ""
    """What the runtime prints when it quietly uses another backend than the one that was asked for."""
    real_outputs: ClassVar[bool] = False
    """Whether its API gives a quantised output as real numbers in float32, which are then judged as they are."""
    widens_float16: ClassVar[bool] = False
    """Whether it has no float16 tensors, and gives float32 for one. The harness rounds that to the declared type."""
    pairs_complex: ClassVar[bool] = False
    """Whether it takes and gives a complex64 tensor as float32, with a last axis for the real and imaginary parts."""
    remarks: ClassVar[Mapping[str, str]] = {}
    """By version, what readers of a report should know."""
    channels_first: ClassVar[bool] = False
    """Whether the runtime takes and gives tensors of four dimensions as NCHW."""
    keeps_nchw: ClassVar[bool] = False
    """With `channels_first`: whether it takes the inputs of a model that is `nchw` already as they are."""
    int8_inputs: ClassVar[bool] = True
    """Whether a model's input can be int8. If not, the suite feeds its int8 operators through uint8 and QUANTIZE."""
    resizes: ClassVar[bool] = False
    """Whether `run` takes inputs of other sizes than the declared ones, where the model leaves a size open."""
    packed_detections: ClassVar[Packed | None] = None
    """How it packs a detector's outputs into one, if it does."""
    needs_network: ClassVar[bool] = False
    """Whether its workers must keep the network, as to reach a device."""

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

    @classmethod
    def implied_settings(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The defaults that are other than in `valid_settings`, because of the settings that were given."""
        return {}

    @classmethod
    def in_half_precision(cls, settings: Mapping[str, Any]) -> bool:
        """Whether these settings ask for float16 arithmetic, which is then judged by its own unit of rounding."""
        return False

    def own_precision(self) -> str:
        """With `chooses_precision`: the value of the `precision` setting that it would choose on this processor."""
        return "single"

    @classmethod
    def fallback_settings(cls, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """The changes to these settings that give the backend to which they leave some operators, if there is one."""
        return {}

    @classmethod
    def needs_system(cls, settings: Mapping[str, Any]) -> bool:
        """Whether these settings need something that pip can't install, such as a driver, so that tests may skip."""
        return bool(cls.install_command)

    def check_settings(self) -> None:  # noqa: B027
        """Raise UnavailableSettingError if need be, lest a missing backend pass for a refusal of every model."""

    def convert(self, model: Path) -> Path:
        """Return the file that `load` takes. A new file is cached, and `load` may then be called without this."""
        return model

    @abc.abstractmethod
    def load(self, path: Path, interface: Interface) -> None:
        """Load the model, once. `run` is then called for each set of inputs."""

    @abc.abstractmethod
    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        """Run the loaded model once. Inputs and outputs are in the interface's order."""

    def run_all(self, runs: Iterable[Sequence[NDArray[Any]]]) -> Iterator[Sequence[NDArray[Any]]]:
        """The outputs for each set of inputs in turn. For a runtime that has to be given them all at once."""
        return map(self.run, runs)

    def notes_on_run(self) -> Sequence[str]:
        """What readers should know of how this model was run, such as the operators that fell back to the CPU."""
        return ()

    def device_in_use(self) -> str:
        """What it ran on, with the driver, if that isn't the worker's processor."""
        return ""


def converts(adapter: type[Adapter]) -> bool:
    return adapter.convert is not Adapter.convert
