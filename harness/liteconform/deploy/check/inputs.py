"""A user's model and inputs, as the commands' options give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from liteconform.errors import InputError, naming
from liteconform.inputs.arrays import list_arrays
from liteconform.inputs.held import Held
from liteconform.inputs.labels import class_count, class_names, listed_names, names_in_file
from liteconform.inputs.own import Feed, Inputs, own_case
from liteconform.inputs.photos import list_photos
from liteconform.inputs.recipe import Preparation, Window
from liteconform.model import metadata
from liteconform.model.case import Case
from liteconform.support import activity, limits
from liteconform.support.files import decoded, read_download


@dataclass(frozen=True)
class Own:
    path: Path
    case: Case
    feed: Feed
    windows: Sequence[Window] = ()
    """Where each photo lies in the model's input."""

    @property
    def photos(self) -> Sequence[Path]:
        """The first of the case's inputs are from these, and the rest from the `arrays`."""
        return self.feed.photos

    @property
    def arrays(self) -> Sequence[Path | Held]:
        return self.feed.arrays

    @property
    def names(self) -> list[str]:
        """For each of the case's inputs. A file's folder is named where two have the same name."""
        paths: list[Path | Held] = [*self.photos, *self.arrays]
        distinct = len({path.name for path in paths}) == len(paths)
        return [path.name if distinct else str(path) for path in paths] or ["seeded noise"]


def read_own(
    model: Path,
    images: Sequence[Path],
    inputs: Sequence[Path | Held],
    mean: str = "",
    std: str = "",
    letterbox: bool | None = None,
    bgr: bool = False,
) -> Own:
    try:
        means, stds = (tuple(map(float, text.split(","))) if text else None for text in (mean, std))
    except ValueError:
        raise InputError("--mean and --std take a number, or one for each channel with commas between") from None
    preparation = Preparation(means, stds, letterbox, bgr)
    case = own_case(model, list_photos(images), list_arrays(inputs), preparation=preparation)
    made = cast(Inputs, case.inputs)
    return Own(model, case, made.feed, made.windows)


def read_labels(own: Own, file: Path | None, classes: int | None = None) -> list[str]:
    """A name for each class, or none. `classes` is their number, for a model that doesn't show it, as a cut one."""
    classes = classes or class_count(own.case.graph)
    if file:
        text = decoded(read_download(file, limits.TOML_BYTES), file)
        with naming(file):
            return names_in_file(text, file.suffix, classes)
    try:
        if (export := metadata.ultralytics(own.case.graph)) and export.names:
            return listed_names(export.names, classes)
        lines = metadata.labels(own.case.graph)
        return class_names(lines, classes) if lines else []
    except InputError as error:  # which nobody asked for, so it stops nothing
        activity.tell(f"{own.path}: classes are shown by number, since its own names can't be used: {error}")
        return []


def names_a_model(target: str) -> bool:
    """As opposed to a case of the suite."""
    return Path(target).is_file() or target.lower().endswith(".tflite")
