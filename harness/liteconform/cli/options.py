"""The options and exit statuses that commands share."""

from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any

import click


class Exit(IntEnum):
    FINE = 0
    FINDINGS = 1
    BAD_INPUT = 2
    HARNESS_FAILED = 3
    INTERRUPTED = 130


PATH = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

runtimes = click.option(
    "-r",
    "--runtime",
    "runtimes",
    multiple=True,
    metavar="RUNTIME",
    help="name[==version][:key=value,...]; repeatable, or all. Default: tflite, onnxruntime, tvm and mnn.",
)
keyword = click.option(
    "-k", "keyword", default="", metavar="EXPR", help="Only cases whose id matches, as in 'batch=2 and not ssd'."
)
suite = click.option("--suite", type=FOLDER, help="A folder of case files, instead of the built-in suite.")
out = click.option("--out", type=FOLDER, help="Write the results and the reports here.")
history = click.option(
    "--history", type=FOLDER, help="A folder of earlier results, to add these to, and to take the trend and diff from."
)
no_cache = click.option("--no-cache", is_flag=True, help="Convert every model anew.")
jobs = click.option("-j", "--jobs", type=click.IntRange(1), help="Models to run at once. Default: the cores, up to 4.")
timeout = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="SECONDS",
    help="For converting, loading and running one model. Default: 300.",
)
memory = click.option(
    "--memory", type=click.IntRange(1), metavar="MIB", help="The most that one model may use. Default: 4096."
)
inputs = click.option(
    "--input",
    "inputs",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="An .npz by tensor name, or an .npy. Repeatable.",
)
agree_above = click.option(
    "--agree-above",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SCORE",
    help="Also fail unless the detections at or above this score are those of the original on default LiteRT.",
)
labels = click.option(
    "--labels", type=PATH, metavar="FILE", help="A text file of class names. Default: from the model's metadata."
)


def own_inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    std = click.option("--std", default="", metavar="N[,N,N]", help="See --mean.")
    mean = click.option(
        "--mean",
        default="",
        metavar="N[,N,N]",
        help="Photos become (pixel - mean) / std. Default: from the metadata, else 127.5.",
    )
    images = click.option(
        "--image", "images", multiple=True, type=PATH, metavar="FILE", help="A photo, or a folder of them. Repeatable."
    )
    return images(inputs(mean(std(command))))
