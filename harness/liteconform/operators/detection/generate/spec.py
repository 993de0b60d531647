"""The keys that describe a generated SSD, the same in a case file and in `ssd_model(...)`."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct, structs

from liteconform.operators.detection.answer import ROLES
from liteconform.operators.detection.options import OPTION_NAMES, check_writable
from liteconform.support.limits import GENERATED_VALUES

Dtype: TypeAlias = Literal["float32", "uint8", "int8"]
Style: TypeAlias = Literal["crowded", "sparse", "empty", "noise", "tied"]
Rows: TypeAlias = Annotated[list[list[float]], Meta(min_length=1)]
Int32: TypeAlias = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Defect: TypeAlias = Literal[
    "no-anchors",
    "three-outputs",
    "boxes-of-rank-2",
    "anchors-of-rank-3",
    "three-box-columns",
    "fewer-score-rows",
    "uint8-anchors",
    "int16-scores",
]


class Drawing(Struct, frozen=True, forbid_unknown_fields=True):
    """An image given anchor by anchor."""

    scores: Rows
    boxes: Rows | None = None
    encodings: Rows | None = None


Image: TypeAlias = Style | Drawing
ScaleAndZeroPoint: TypeAlias = tuple[Annotated[float, Meta(gt=0)], int]


class SsdSpec(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """docs/cases.md has these as a table."""

    kind: Literal["operator", "ssd", "tensorflow"] = "operator"
    """The operator alone, a small whole detector, or that detector in float32 through TensorFlow's own converter."""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    batch: Annotated[int, Meta(ge=1, le=256)] = 1

    num_classes: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    """3, or as the rows of a scene give it."""
    max_detections: Annotated[int, Meta(ge=0, le=100_000)] = 10
    """This and the nine that follow are the operator's options."""
    max_classes_per_detection: Annotated[int, Meta(ge=1, le=10_000)] = 1
    detections_per_class: Int32 = 100
    use_regular_nms: bool = False
    nms_score_threshold: float = 0.3
    nms_iou_threshold: float = 0.5
    y_scale: float = 10.0
    x_scale: float = 10.0
    h_scale: float = 5.0
    w_scale: float = 5.0
    omit: tuple[str, ...] = ()
    """Options to leave out of the file."""
    raw_options: dict[str, bool | Int32 | float | str] = {}
    """A table to write into the file's options as it is."""

    num_anchors: Annotated[int, Meta(ge=1, le=500_000)] | None = None
    """48, or as the rows of a scene give it. 1,917 are SSD MobileNet's grid."""
    background: bool = True
    """Whether the first score column is no class."""
    keypoint_columns: Annotated[int, Meta(ge=0, le=1000)] = 0
    """Box columns past the fourth."""
    dtype: Dtype = "float32"
    """An int8 `ssd` dequantises before the operator, as TF2 exports do."""
    scores_dtype: Dtype | None = None
    """Where it isn't `dtype`."""
    quantisation: dict[Literal["boxes", "scores", "anchors"], ScaleAndZeroPoint] = {}
    """`[scale, zero point]` for any of `boxes`, `scores` and `anchors`. Otherwise they are fitted."""
    stray_quantisation: bool = False
    """Give float inputs a scale and a zero point, which TFLite ignores."""
    dynamic_batch: bool = False
    """Give the batch as -1 in the inputs' shape signatures."""
    anchors_from: Literal["constant", "input", "float16", "uint8"] = "constant"
    """The last two are behind a DEQUANTIZE."""
    output_order: Literal["tf1", "tf2"] | list[str] = "tf1"
    """The operator's order; TF2's scores, boxes, count and classes; or a list of `boxes`, `classes`, `scores` and
    `num_detections` in any order.
    """
    declared_shapes: Literal["right", "empty", "absent", "wrong"] = "right"
    """Of the outputs."""
    declared_dtype: Literal["float32", "int32"] = "float32"
    """Of the classes and the count."""
    feature_maps: Literal[2, 3] = 2
    """Of an `ssd`."""
    reshape_encoding: Literal["both", "attribute", "tensor"] = "both"
    """Of an `ssd`: whether RESHAPE has its attribute, its shape tensor, or both."""
    defect: Defect | None = None
    """In `malformed`: a fault in the operator's structure."""

    inputs: Annotated[list[Image | list[Image]], Meta(min_length=1, max_length=1000)] | None = None
    """For each run, a style, a scene, or a list of those with one for each image. By default `crowded`, then `sparse`.
    """
    scores: Rows | None = None
    """Of a scene: a row for each anchor, with a column for each class."""
    boxes: Rows | None = None
    """Of a scene: the corners wanted, as ymin, xmin, ymax, xmax. The encodings that reach them are worked out."""
    encodings: Rows | None = None
    """Of a scene: the operator's raw input, in place of `boxes`."""
    anchors: Rows | None = None
    """In place of a grid."""
    exact: bool = False
    """Make the boxes their own anchors. With corners such as 0.25, all arithmetic is then exact, and thresholds are
    held to the letter.
    """
    background_score: float = 0.0
    """What a scene's background column holds."""
    detections: list[tuple[int, int]] | None = None
    """The `[anchor, class]` pairs that you expect of the first image. The case is rejected if the reference disagrees.
    """

    def __post_init__(self) -> None:
        if unknown := [name for name in self.omit if name not in OPTION_NAMES]:
            raise ValueError(f"`omit` names {unknown[0]!r}, which is not one of {', '.join(OPTION_NAMES)}")
        if isinstance(self.output_order, list) and sorted(self.output_order) != sorted(ROLES):
            raise ValueError(f"a list in `output_order` must name each of {', '.join(ROLES)} once")
        if self.scores is None and (self.boxes or self.encodings):
            raise ValueError("`boxes` and `encodings` need `scores` beside them")
        if self.scores and self.inputs:
            raise ValueError("give `scores` or `inputs`, not both")
        if any(len(images) != self.batch for images in self.images):
            raise ValueError(f"each list in `inputs` must hold `batch` = {self.batch} images")
        if self.exact and not (self.drawings and self.drawings[0].boxes and not self.anchors):
            raise ValueError("`exact` makes the anchors from `boxes`, so it needs those and no `anchors`")
        unused = ("feature_maps", "reshape_encoding") if self.kind == "operator" else _OPERATOR_ONLY
        for key in unused + (_NOT_FOR_TENSORFLOW if self.kind == "tensorflow" else ()):
            if getattr(self, key) and getattr(self, key) != DEFAULTS[key]:
                raise ValueError(f"`{key}` doesn't apply to kind = {self.kind!r}")
        if self.kind != "operator" and self.drawings:
            raise ValueError(f"`inputs` can only name styles for kind = {self.kind!r}, whose input is a picture")
        if self.anchors_from in ("float16", "uint8") and self.dtype != "float32":
            raise ValueError(f"`anchors_from` = {self.anchors_from!r} gives float anchors, so `dtype` must be float32")
        self._check_rows()
        check_writable(self.written_options)  # before scenes are drawn from them
        values = (
            len(self.images)
            * self.batch
            * max(
                self.anchor_count * (self.class_count + 5 + self.keypoint_columns),
                self.max_detections * self.max_classes_per_detection * 6,
            )
        )
        if values > GENERATED_VALUES:
            raise ValueError(
                f"`batch`, `inputs`, `num_anchors`, `num_classes` and `max_detections` make {values:,} values, "
                f"and the limit is {GENERATED_VALUES:,}"
            )

    @property
    def images(self) -> list[list[Image]]:
        """For each input, its images. A style or drawing by itself stands for every image of the batch."""
        given = [Drawing(self.scores, self.boxes, self.encodings)] if self.scores else self.inputs
        if given is None:
            mixed: list[Image] = ["sparse", "crowded", "empty", "sparse"]
            return [["crowded"] * self.batch, [mixed[i % len(mixed)] for i in range(self.batch)]]
        return [item if isinstance(item, list) else [item] * self.batch for item in given]

    @property
    def drawings(self) -> list[Drawing]:
        return [image for images in self.images for image in images if isinstance(image, Drawing)]

    @property
    def class_count(self) -> int:
        return self.num_classes or (len(self.drawings[0].scores[0]) if self.drawings else 3)

    @property
    def anchor_count(self) -> int:
        return self.num_anchors or len(self.anchors or (self.drawings[0].scores if self.drawings else range(48)))

    @property
    def written_options(self) -> dict[str, bool | int | float | str]:
        options = {name: getattr(self, name) for name in OPTION_NAMES} | {"num_classes": self.class_count}
        return {name: value for name, value in options.items() if name not in self.omit} | self.raw_options

    def _check_rows(self) -> None:
        tables = [("anchors", self.anchors, 4)]
        for drawing in self.drawings:
            if (drawing.boxes is None) == (drawing.encodings is None):
                raise ValueError("`scores` needs either `boxes` or `encodings` beside it")
            tables += [
                ("scores", drawing.scores, self.class_count),
                ("boxes", drawing.boxes, 4),
                ("encodings", drawing.encodings, 4),
            ]
        for key, rows, width in tables:
            if rows and len(rows) != self.anchor_count:
                raise ValueError(f"`{key}` has {len(rows)} rows, but there are {self.anchor_count} anchors")
            for index, row in enumerate(rows or ()):
                if len(row) != width:
                    raise ValueError(f"`{key}[{index}]` has {len(row)} numbers, but needs {width}")


_OPERATOR_ONLY = (
    *("num_anchors", "scores_dtype", "quantisation", "stray_quantisation", "dynamic_batch", "defect", "anchors"),
    *("background_score", "detections"),
)
# Its converter decides these for itself, and drops detections_per_class.
_NOT_FOR_TENSORFLOW = (
    "detections_per_class",
    "dtype",
    "anchors_from",
    "output_order",
    "declared_shapes",
    "declared_dtype",
    "reshape_encoding",
)
DEFAULTS = {field.name: field.default for field in structs.fields(SsdSpec)}
