"""A runtime as users name it: `name[==version][:key=value,...]`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from packaging.version import InvalidVersion, Version

from liteconform.adapters import Adapter, Setting
from liteconform.errors import InputError
from liteconform.numerics.precision import Precision
from liteconform.results import PLACES, Settings
from liteconform.runtimes.catalog import GROUPS, MAIN_FOUR, adapter_for, adapter_named
from liteconform.runtimes.worker.conventions import in_words
from liteconform.runtimes.worker.identity import own_processors


@dataclass(frozen=True)
class RuntimeSpec:
    adapter: type[Adapter]
    version: str = ""
    given: tuple[tuple[str, int | str], ...] = ()
    """The settings that differ from the defaults, sorted."""

    @classmethod
    def parse(cls, text: str) -> Self:
        head, _, tail = text.partition(":")
        name, pinned, version = (part.strip() for part in head.partition("=="))
        adapter, given = adapter_named(name), dict[str, int | str]()
        for item in filter(str.strip, re.split(r",(?=\s*\w+\s*=|\s*$)", tail)):  # other commas belong to a value
            key, _, value = (part.strip() for part in item.partition("="))
            given[key] = _setting(adapter, key, value)
        if pinned:
            _check_version(adapter, version, given)
        if adapter.converter and "converter" in given:
            _check_version(adapter, str(given["converter"]), given)
        if "cpu" in given:
            _check_cpu(adapter, given)
        defaults = _defaults(adapter, given)
        kept = ["precision"] * adapter.chooses_precision  # since leaving it out has a meaning of its own
        changed = tuple(sorted(item for item in given.items() if item not in defaults.items() or item[0] in kept))
        return cls(adapter_for(adapter, defaults | given), version if adapter.packages else "", changed)

    @property
    def name(self) -> str:
        return self.adapter.name

    @property
    def python(self) -> str:
        return str(self.settings.get("python", ""))

    @property
    def ssh(self) -> str:
        return str(self.settings.get("ssh", ""))

    @property
    def converter(self) -> str:
        """The version of its separate converter, if one was asked for."""
        return str(self.settings.get("converter", "")) if self.adapter.converter else ""

    @property
    def cpu(self) -> str:
        """The Arm processor that was asked for, if one was."""
        return str(self.settings.get("cpu", "")) if self.adapter.arm_packages else ""

    @property
    def is_emulated(self) -> bool:
        return bool(self.cpu) and self.cpu not in own_processors()

    @property
    def on_host(self) -> Self:
        """The same runtime, unemulated."""
        return replace(self, given=tuple(item for item in self.given if item[0] != "cpu"))

    def with_settings(self, settings: Settings) -> Self:
        given = self.settings | settings
        return replace(
            self,
            adapter=adapter_for(self.adapter, _defaults(self.adapter, given) | given),
            given=tuple(sorted(given.items())),
        )

    @property
    def installation(self) -> object:
        """Equal for runtimes that can share workers."""
        return self.adapter, self.version, self.converter, self.python, self.ssh, self.cpu

    @property
    def settings(self) -> Settings:
        return dict(self.given)

    @property
    def effective(self) -> Settings:
        """All of the adapter's own settings, and `cpu` if that was given."""
        own = {key: self.settings.get(key, default) for key, default in _defaults(self.adapter, self.settings).items()}
        return own | {"cpu": self.cpu} if self.cpu else own

    @property
    def precision(self) -> Precision:
        """That in which it is asked to compute."""
        if self.effective.get("precision") == Precision.BFLOAT16:
            return Precision.BFLOAT16
        return Precision.HALF if self.adapter.in_half_precision(self.effective) else Precision.SINGLE

    @property
    def fallback(self) -> Self | None:
        """What runs the operators that this leaves to the CPU."""
        changes = self.adapter.fallback_settings(self.effective)
        return self.with_settings(dict(changes)) if changes else None

    def remark(self, version: str) -> str:
        """What readers of a report should know of it."""
        half = f"It computes in {self.precision} precision, so its tolerances are wider." * self.precision.is_reduced
        int8 = "" if self.adapter.int8_inputs else "It takes no int8 input, so single operators are fed through uint8."
        arm = "It ran under QEMU, so its times say nothing of a device." if self.is_emulated else ""
        return " ".join(filter(None, [self.adapter.remarks.get(version), *in_words(self.adapter), half, int8, arm]))

    def __str__(self) -> str:
        settings = ",".join(f"{key}={value}" for key, value in self.given)
        return self.name + (self.version and f"=={self.version}") + (settings and f":{settings}")


def parse_runtimes(texts: Sequence[str]) -> list[RuntimeSpec]:
    """Each runtime once. With none named, the main four."""
    named = (each for text in texts or MAIN_FOUR for each in GROUPS.get(text, [text]))
    return list(dict.fromkeys(map(RuntimeSpec.parse, named)))


def _defaults(adapter: type[Adapter], given: Settings) -> Settings:
    return {key: setting.default for key, setting in adapter.valid_settings.items()} | {
        **adapter.implied_settings(given)
    }


def _check_cpu(adapter: type[Adapter], given: Settings) -> None:
    if not adapter.arm_packages and "cpu" not in adapter.valid_settings:
        raise InputError(f"{adapter.name} can't be emulated; to reach an Arm board, give ssh=HOST in place of cpu=")
    if adapter.arm_packages and (places := [key for key in PLACES if key in given]):
        raise InputError(f"{adapter.name}: with {places[0]}=, the processor is whichever is there; drop cpu=")
    if adapter.arm_packages and given.get("accelerator") == "gpu":
        raise InputError(f"{adapter.name}: cpu= emulates a processor, and no GPU; drop one of the two")


def _check_version(adapter: type[Adapter], version: str, given: Settings) -> None:
    if places := [key for key in PLACES if key in given]:
        raise InputError(f"{adapter.name}: with {places[0]}=, the version is whichever is there; drop =={version}")
    if version == "latest":
        return
    if not adapter.packages:
        raise InputError(f"{adapter.name} isn't installed by pip, so no version can be chosen; use python=PATH")
    try:
        Version(version)
    except InvalidVersion:
        raise InputError(f"{adapter.name}: {version!r} is neither a version, such as 1.2.3, nor 'latest'") from None


def _setting(adapter: type[Adapter], key: str, text: str) -> int | str:
    general = ("converter", *PLACES) if adapter.converter else PLACES
    valid = {**adapter.valid_settings, **dict.fromkeys(general, Setting(""))}
    if adapter.arm_packages or key == "cpu":  # for which there is a better message
        valid.setdefault("cpu", Setting(""))
    if key not in valid:
        raise InputError(f"{adapter.name} has no setting {key!r}; it has {', '.join(valid)}")
    if not text:
        raise InputError(f"{adapter.name}: the setting {key} needs a value, as in {key}=VALUE")
    setting = valid[key]
    value: int | str = text
    if isinstance(setting.default, int):
        if not text.isdecimal() or int(text) < 1:
            raise InputError(f"{adapter.name}: {key} must be a whole number from 1 up, not {text!r}")
        value = int(text)
    if setting.choices and value not in setting.choices:
        raise InputError(f"{adapter.name}: {key} must be one of {', '.join(map(str, setting.choices))}, not {text!r}")
    return value
