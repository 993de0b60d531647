"""Reads the objects that are truly in some photos, from COCO's JSON or a folder of YOLO's text labels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import msgspec
import numpy as np

from liteconform.errors import InputError
from liteconform.inputs.photos import upright_size
from liteconform.numerics.arrays import Array
from liteconform.support import activity
from liteconform.support.files import decoded, read_bytes, read_download

_SLACK = 2
"""A box may reach past the photo, but numbers over this are pixels."""
_MOST_NAMED = 6
_OTHER_SHAPE = 1.05


class Truth(NamedTuple):
    objects: list[Array]
    """For each photo, rows of class, whether it is a crowd, and ymin, xmin, ymax and xmax as shares of the photo."""
    classes: Array
    """For each of the model's classes, its number in those rows, or -1 if they don't have it."""


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float
    height: float


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool = 0


class _Category(msgspec.Struct):
    id: int
    name: str


class _Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_truth(
    path: Path, photos: Sequence[Path], labels: Sequence[str], classes: int | None, has_keypoints: bool
) -> Truth:
    """`labels` name the model's classes, if anything does, and `classes` is their number, if that is known."""
    if not photos:
        raise InputError("--truth needs the photos that it is about; give them with --image")
    if len({photo.stem for photo in photos}) < len(photos):
        raise InputError("--truth finds a photo's objects by its file's name, and two of the photos have the same name")
    truth = _yolo(path, photos, labels, classes, has_keypoints) if path.is_dir() else _coco(path, photos, labels)
    if not any((rows[:, 1] == 0).any() for rows in truth.objects):
        raise InputError(f"{path}: it has no object in any of these photos, so there is no mAP to measure")
    return truth


def _coco(path: Path, photos: Sequence[Path], labels: Sequence[str]) -> Truth:
    try:
        found = msgspec.json.decode(decoded(read_download(path), path), type=_Coco, strict=False)
    except msgspec.MsgspecError as error:
        raise InputError(
            f"{path}: this is neither COCO's JSON of objects nor a folder of YOLO's labels: {error}"
        ) from error
    by_name, by_image = defaultdict(list), defaultdict(list)
    for image in found.images:
        by_name[PureWindowsPath(image.file_name).stem].append(image)
    numbers = {category.id: number for number, category in enumerate(found.categories)}
    for each in found.annotations:
        if each.category_id not in numbers:
            raise InputError(f"{path}: an annotation has the category {each.category_id}, which `categories` lacks")
        by_image[str(each.image_id)].append((numbers[each.category_id], bool(each.iscrowd), *each.bbox))
    objects = []
    for photo in photos:
        images = by_name[photo.stem]
        if len(images) != 1 or min(images[0].width, images[0].height) <= 0:
            count = f"{len(images)} images" if images[1:] else "no size for the image" if images else "no image"
            raise InputError(f"{path}: it has {count} named {photo.name}; give only photos that it describes once")
        _require_same_shape(path, images[0], photo)
        rows = np.array(by_image[str(images[0].id)], float).reshape(-1, 6)
        corners = np.hstack([rows[:, [3, 2]], rows[:, [3, 2]] + rows[:, [5, 4]]])
        objects.append(np.hstack([rows[:, :2], corners / np.tile([images[0].height, images[0].width], 2)]))
    return Truth(objects, _matched(path, labels, [category.name for category in found.categories], objects))


def _require_same_shape(path: Path, image: _Image, photo: Path) -> None:
    width, height = upright_size(photo)
    if not 1 / _OTHER_SHAPE < image.width / image.height * height / width < _OTHER_SHAPE:
        raise InputError(
            f"{path}: it gives {photo.name} the size {image.width:g} by {image.height:g}, but that photo is {width} by "
            f"{height} once it is upright, so its boxes wouldn't fit. Give the photos as they were labelled"
        )


def _yolo(
    folder: Path, photos: Sequence[Path], labels: Sequence[str], classes: int | None, has_keypoints: bool
) -> Truth:
    files = [folder / f"{photo.stem}.txt" for photo in photos]
    if not any(map(Path.exists, files)):
        raise InputError(f"{folder}: it has no labels for these photos, such as {files[0].name}")
    if lacking := sum(not file.exists() for file in files):
        activity.tell(f"{folder}: {lacking} of the photos have no file of labels, and count as having no objects.")
    objects = [_yolo_rows(file, has_keypoints) if file.exists() else np.empty((0, 6)) for file in files]
    highest, listing = int(np.vstack(objects)[:, 0].max(initial=0)), folder / "classes.txt"
    if listing.exists() and labels:
        names = decoded(read_bytes(listing), listing).rstrip().splitlines()
        if highest >= len(names):
            raise InputError(f"{listing}: it names {len(names)} classes, but the labels have the class {highest}")
        return Truth(objects, _matched(folder, labels, names, objects))
    if classes is not None and highest >= classes:
        raise InputError(f"{folder}: the labels have the class {highest}, but the model has only {classes} classes")
    activity.tell(
        f"{folder}: its classes are taken to be numbered as the model's are. To match them by name, "
        + ("give the model's with --labels." if listing.exists() else "list them in classes.txt there.")
    )
    return Truth(objects, np.arange(classes or highest + 1))


def _yolo_rows(file: Path, has_keypoints: bool) -> Array:
    """Read lines of a class and then a box's centre and size, which keypoints may follow, or else an outline."""
    rows = []
    for number, line in enumerate(decoded(read_bytes(file), file).splitlines(), 1):
        try:
            label, *rest = [*map(float, line.split())] or [-1.0]
        except ValueError:
            label, rest = -1.0, []
        is_box = len(rest) == 4 or (has_keypoints and len(rest) > 4)
        points = np.array(rest[:4] if is_box else rest)
        if line.strip() and not (
            label >= 0 and label.is_integer() and (is_box or (len(rest) >= 6 and not len(rest) % 2))
        ):
            raise InputError(
                f"{file}, line {number}: it isn't a class followed by a box's centre and size, or an outline"
            )
        if not (np.abs(points) <= _SLACK).all():
            raise InputError(f"{file}, line {number}: its numbers must be shares of the photo, from 0 to 1")
        if line.strip():
            xy = (
                np.array([points[:2] - points[2:] / 2, points[:2] + points[2:] / 2])
                if is_box
                else points.reshape(-1, 2)
            )
            rows.append([label, 0, *xy.min(axis=0)[::-1], *xy.max(axis=0)[::-1]])
    return np.array(rows).reshape(-1, 6)


def _matched(path: Path, labels: Sequence[str], names: Sequence[str], objects: Sequence[Array]) -> Array:
    """Match the model's classes with those of the annotations by name, since their numbers seldom agree."""
    if not labels:
        raise InputError(f"{path}: classes are matched by name, and the model names none; give its names with --labels")
    numbers = {_plain(name): number for number, name in enumerate(names)}
    for rows in objects:  # a name that is listed twice is one class
        rows[:, 0] = [numbers[_plain(names[int(each)])] for each in rows[:, 0]]
    classes = np.array([numbers.get(_plain(label), -1) for label in labels])
    used = np.unique(np.vstack(objects)[:, 0]).astype(int)
    lacking = [names[number] for number in used if number not in classes]
    listed = ", ".join(lacking[:_MOST_NAMED]) + " and others" * (len(lacking) > _MOST_NAMED)
    if lacking and len(lacking) == len(used):
        raise InputError(f"{path}: the model has none of its classes ({listed}); give the model's names with --labels")
    if lacking:
        activity.tell(f"{path}: the model has no class named {listed}, so those objects count as missed.")
    return classes


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()
