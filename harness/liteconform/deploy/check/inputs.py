"""A user's model and inputs, as the commands' options give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from liteconform.errors import InputError, naming
from liteconform.inputs.labels import class_count, class_names
from liteconform.inputs.own import Feed, Inputs, own_case
from liteconform.inputs.photos import DEFAULT, Picture, list_photos, picture_input
from liteconform.model import metadata
from liteconform.model.case import Case
from liteconform.model.metadata import Normalisation
from liteconform.support import activity, limits
from liteconform.support.files import decoded, read_download


@dataclass(frozen=True)
class Own:
    path: Path
    case: Case
    feed: Feed

    @property
    def photos(self) -> Sequence[Path]:
        """The first of the case's inputs are from these, and the rest from the `arrays`."""
        return self.feed.photos

    @property
    def arrays(self) -> Sequence[Path]:
        return self.feed.arrays

    @property
    def names(self) -> list[str]:
        """For each of the case's inputs. A file's folder is named where two have the same name."""
        paths = [*self.photos, *self.arrays]
        distinct = len({path.name for path in paths}) == len(paths)
        return [path.name if distinct else str(path) for path in paths] or ["seeded noise"]

    @property
    def picture(self) -> Picture | None:
        """The input that takes a photo, and how, whether or not one was given."""
        with naming(self.path):
            return picture_input(self.case.graph, self.feed.normalisation)


def read_own(model: Path, images: Sequence[Path], arrays: Sequence[Path], mean: str, std: str) -> Own:
    try:
        given = [
            tuple(map(float, text.split(","))) if text else usual
            for text, usual in zip((mean, std), DEFAULT, strict=True)
        ]
    except ValueError:
        raise InputError("--mean and --std take a number, or one for each channel with commas between") from None
    case = own_case(model, list_photos(images), arrays, normalisation=Normalisation(*given) if mean or std else None)
    return Own(model, case, cast(Inputs, case.inputs).feed)


def read_labels(own: Own, file: Path | None, classes: int | None = None) -> list[str]:
    """A name for each class, or none. `classes` is their number, for a model that doesn't show it, as a cut one."""
    classes = classes or class_count(own.case.graph)
    if file:
        lines = decoded(read_download(file, limits.TOML_BYTES), file).splitlines()
        with naming(file):
            return class_names(lines, classes)
    try:
        lines = metadata.labels(own.case.graph)
        return class_names(lines, classes) if lines else []
    except InputError as error:  # which nobody asked for, so it stops nothing
        activity.tell(f"{own.path}: classes are shown by number, since its own label file can't be used: {error}")
        return []


def names_a_model(target: str) -> bool:
    """As opposed to a case of the suite."""
    return Path(target).is_file() or target.lower().endswith(".tflite")
