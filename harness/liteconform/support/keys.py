"""Checks keys from a file or a call against a typed record, with messages that name the key."""

import difflib
import re
import typing
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec

from liteconform.errors import InputError

Record = TypeVar("Record", bound=msgspec.Struct)


def parse(keys: Mapping[str, Any], record: type[Record]) -> Record:
    fields = fields_of(record)
    for key in keys:
        if key not in fields:
            raise InputError(unknown_key(key, list(fields)))
    try:
        return msgspec.convert(keys, record)
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$.")
        if not where:
            raise InputError(message) from error
        choices = _choices(fields[re.split(r"\W", where)[0]].type) if "enum" in message else []
        hint = f"; the choices are {', '.join(map(str, choices))}" if choices else ""
        raise InputError(f"`{where}: {message[0].lower()}{message[1:]}{hint}") from error


@cache
def fields_of(record: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(record)}


def unknown_key(key: str, valid: list[str]) -> str:
    close = difflib.get_close_matches(key, valid, 1)
    return f"unknown key `{key}`; " + (f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(valid)}")


def _choices(annotation: Any) -> list[object]:
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return list(dict.fromkeys(choice for part in typing.get_args(annotation) for choice in _choices(part)))
