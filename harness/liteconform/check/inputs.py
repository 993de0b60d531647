"""A user's model and inputs, as the options of `check`, `fix` and `bisect` give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from liteconform.errors import InputError, naming
from liteconform.model import metadata
from liteconform.model.case import Case
from liteconform.model.metadata import Normalisation
from liteconform.suite.own import own_case
from liteconform.suite.photos import DEFAULT, list_photos
from liteconform.support.files import read_bytes


@dataclass(frozen=True)
class Own:
    case: Case
    photos: list[Path]
    arrays: Sequence[Path]
    flags: list[str]
    """The options that give these inputs again."""


def read_own(model: Path, images: Sequence[Path], arrays: Sequence[Path], mean: str, std: str) -> Own:
    try:
        given = [
            tuple(map(float, text.split(","))) if text else usual
            for text, usual in zip((mean, std), DEFAULT, strict=True)
        ]
    except ValueError:
        raise InputError("--mean and --std take a number, or one for each channel with commas between") from None
    photos = list_photos(images)
    case = own_case(model, photos, arrays, normalisation=Normalisation(*given) if mean or std else None)
    options = {"--image": images, "--input": arrays, "--mean": [mean], "--std": [std]}
    return Own(
        case, photos, arrays, [part for flag, values in options.items() for v in values if v for part in (flag, str(v))]
    )


def read_labels(own: Own, file: Path | None) -> list[str]:
    if file:
        return read_bytes(file).decode("utf-8-sig", errors="replace").splitlines()
    with naming(own.case.id):
        return metadata.labels(own.case.graph)


def names_a_model(target: str) -> bool:
    """As opposed to a case of the suite."""
    return Path(target).is_file() or target.lower().endswith(".tflite")
