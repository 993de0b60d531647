"""The options and exit statuses that commands share."""

import functools
from collections.abc import Callable, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

import click

from liteconform.deploy.gate.heads import HEADS, Decoding, Standards


class Exit(IntEnum):
    FINE = 0
    FINDINGS = 1
    BAD_INPUT = 2
    HARNESS_FAILED = 3
    INTERRUPTED = 130


PATH = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class _NamingRuntimes(click.Option):
    """Their names are looked up only for --help, since that imports NumPy."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from liteconform.runtimes.catalog import runtime_names

        record = super().get_help_record(ctx)
        names = ", ".join(runtime_names())
        return record and (record[0], f"One of {names}, as name[==version][:key=value,...]. {record[1]}")


def runtime_option(name: str, help: str, **keys: Any) -> Callable[[Any], Any]:
    return click.option("-r", "--runtime", name, cls=_NamingRuntimes, metavar="RUNTIME", help=help, **keys)


runtimes = runtime_option(
    "runtimes",
    "Repeatable. Or give `all`, or `arm` for three Arm processors. Default: tflite, onnxruntime, tvm and mnn.",
    multiple=True,
)
keyword = click.option(
    "-k", "keyword", default="", metavar="EXPR", help="Only cases whose id matches, as in 'batch=2 and not ssd'."
)
suite = click.option(
    "--suite", type=FOLDER, metavar="DIR", help="A folder of case files, instead of the built-in suite."
)
known = click.option("--known", type=FOLDER, help="A folder of known deviations, instead of the built-in ones.")
out = click.option(
    "--out", type=FOLDER, metavar="DIR", help="Write results.json, the page and the reports in this folder."
)
history = click.option(
    "--history",
    type=FOLDER,
    metavar="DIR",
    help="A folder of earlier results, to add these to, and to take the trend and diff from.",
)
no_cache = click.option("--no-cache", is_flag=True, help="Convert every model anew.")
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Models to run at once. Default: the cores, up to 4."
)
timeout = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="SECONDS",
    help="The time limit for converting, loading and running a model, and for each further input. Default: 300.",
)
memory = click.option(
    "--memory", type=click.IntRange(1), metavar="MIB", help="The most memory that one model may use. Default: 4096."
)
inputs = click.option(
    "--input",
    "inputs",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="The model's input: an .npz by tensor or signature name, an .npy, a .bin of raw bytes, or a folder of them. "
    "Floats for a quantised input are quantised. Repeatable.",
)
agree_above = click.option(
    "--agree-above",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SCORE",
    help="Also fail unless the detections at or above this score are those of the original on default LiteRT.",
)
labels = click.option(
    "--labels",
    type=PATH,
    metavar="FILE",
    help="Class names: one on each line, numbered lines, a label_map.pbtxt, JSON or YAML. Default: from the metadata.",
)
mapping = click.option(
    "--map",
    "mapping",
    multiple=True,
    metavar="THEIRS=NAME",
    help="Pair the other file's input or output with the .tflite's, if that isn't clear. Repeatable.",
)
without = click.option(
    "--without", multiple=True, metavar="REWRITE", help="A rewrite that is not to be used, by its name. Repeatable."
)
verbose = click.option("-v", "--verbose", is_flag=True, help="Show each fault in full, above the answer.")


_FEEDING = (
    click.option(
        "--image", "images", multiple=True, type=PATH, metavar="FILE", help="A photo, or a folder of them. Repeatable."
    ),
    inputs,
    click.option(
        "--mean",
        default="",
        metavar="N[,N,N]",
        help="Pixels from 0 to 255 become (pixel - mean) / std. Default: from the metadata, else 127.5.",
    ),
    click.option("--std", default="", metavar="N[,N,N]", help="One number, or one for each channel. See --mean."),
    click.option(
        "--letterbox/--no-letterbox",
        default=None,
        help="Pad each photo with grey to keep its shape, or stretch it. Default: from the metadata, else stretch.",
    ),
    click.option("--bgr", is_flag=True, help="Give photos in the order blue, green, red, as OpenCV reads them."),
)
_DECODING = (
    click.option(
        "--head",
        type=click.Choice([*HEADS]),
        metavar="KIND",
        help=f"How detections are read, where the file doesn't show it. One of {', '.join(HEADS)}.",
    ),
    click.option(
        "--nms-iou",
        type=click.FloatRange(0, 1),
        metavar="IOU",
        help="The IoU above which your app's NMS drops a box of a YOLO head. Default: 0.7.",
    ),
    click.option(
        "--decoder",
        metavar="FILE.py:FUNCTION",
        help="Your own function from the outputs to rows of xmin, ymin, xmax, ymax, score and class.",
    ),
)


_STANDARDS = (
    click.option(
        "--against",
        type=PATH,
        metavar="FLOAT.tflite",
        help="The float original. Names the layers that quantising cost most, and compares detections with it.",
    ),
    click.option(
        "--truth",
        type=PATH,
        metavar="ANNOTATIONS",
        help="The photos' objects, as COCO's JSON or a folder of YOLO's labels. Adds a table of mAP, size and time.",
    ),
    click.option(
        "--max-map-drop",
        type=float,
        metavar="DROP",
        help="With --truth: also fail if the mAP is more than this, such as 0.01, under that of the table's first row.",
    ),
)


def standards(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for what quantising cost. The command gets them as one `standards`."""

    @functools.wraps(command)
    def gathering(against: Path | None, truth: Path | None, max_map_drop: float | None, **given: Any) -> Any:
        return command(standards=Standards(against, truth, max_map_drop), **given)

    return _with_options(_STANDARDS, gathering)


def own_inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for feeding a model. The command gets them as `feeding`, which are keywords for `read_own`."""

    @functools.wraps(command)
    def gathering(**given: Any) -> Any:
        feeding = {name: given.pop(name) for name in ("images", "inputs", "mean", "std", "letterbox", "bgr")}
        return command(feeding=feeding, **given)

    return _with_options(_FEEDING, gathering)


def decoding(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options for reading detections. The command gets them as one `decoding`."""

    @functools.wraps(command)
    def gathering(head: str | None, nms_iou: float | None, decoder: str | None, **given: Any) -> Any:
        from liteconform.deploy.gate.decoder import load_decoder

        return command(decoding=Decoding(head, nms_iou, None if decoder is None else load_decoder(decoder)), **given)

    return _with_options(_DECODING, gathering)


def _with_options(options: Sequence[Callable[[Any], Any]], command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(options):
        command = option(command)
    return command
