"""A runtime as users name it: `name[==version][:key=value,...]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from liteconform.adapters import Adapter
from liteconform.errors import InputError
from liteconform.results import Settings
from liteconform.runtimes.catalog import MAIN_FOUR, adapter_named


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
        adapter = adapter_named(name)
        if pinned:
            raise InputError(f"{text}: choosing a version is not supported; install it in the current Python")
        given: Settings = {}
        for item in filter(str.strip, tail.split(",")):
            key, _, value = (part.strip() for part in item.partition("="))
            given[key] = _setting(adapter, key, value)
        defaults = cls(adapter).effective
        return cls(adapter, version, tuple(sorted(item for item in given.items() if item not in defaults.items())))

    @property
    def name(self) -> str:
        return self.adapter.name

    @property
    def installation(self) -> object:
        """Equal for runtimes that can share workers."""
        return self.adapter, self.version

    @property
    def settings(self) -> Settings:
        return dict(self.given)

    @property
    def effective(self) -> Settings:
        return {key: setting.default for key, setting in self.adapter.valid_settings.items()} | self.settings

    def __str__(self) -> str:
        settings = ",".join(f"{key}={value}" for key, value in self.given)
        return self.name + (self.version and f"=={self.version}") + (settings and f":{settings}")


def parse_runtimes(texts: Sequence[str]) -> list[RuntimeSpec]:
    """Each runtime once. With none named, the main four."""
    return list(dict.fromkeys(map(RuntimeSpec.parse, texts or MAIN_FOUR)))


def _setting(adapter: type[Adapter], key: str, text: str) -> int | str:
    if key not in adapter.valid_settings:
        raise InputError(f"{adapter.name} has no setting {key!r}; it has {', '.join(adapter.valid_settings)}")
    if not text:
        raise InputError(f"{adapter.name}: the setting {key} needs a value, as in {key}=VALUE")
    setting = adapter.valid_settings[key]
    value: int | str = text
    if isinstance(setting.default, int):
        if not text.isdecimal() or int(text) < 1:
            raise InputError(f"{adapter.name}: {key} must be a whole number from 1 up, not {text!r}")
        value = int(text)
    if setting.choices and value not in setting.choices:
        raise InputError(f"{adapter.name}: {key} must be one of {', '.join(map(str, setting.choices))}, not {text!r}")
    return value
