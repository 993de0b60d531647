"""Every rewrite. docs/fix.md has them as a table."""

from liteconform.deploy.fix.rewrites import (
    activations,
    constants,
    convolutions,
    floats,
    integers,
    logic,
    moving,
    postprocessing,
    ranks,
    reductions,
    resizing,
    selection,
    shapes,
    signed,
    sizes,
    structure,
    weights,
)
from liteconform.deploy.fix.rewrites.base import Rewrite

_MODULES = (
    structure,
    constants,
    weights,
    shapes,
    ranks,
    moving,
    activations,
    logic,
    integers,
    reductions,
    resizing,
    selection,
    convolutions,
    signed,
    floats,
    postprocessing,
    sizes,
)
REWRITES = tuple(
    sorted(
        dict.fromkeys(each for module in _MODULES for each in vars(module).values() if isinstance(each, Rewrite)),
        key=lambda each: each.cost,
    )
)
"""The cheapest first. Of those that cost the same, those that keep the types come before int8, and then float."""

SAFE = {
    postprocessing.options: "some runtimes require them, or have other defaults",
    postprocessing.output_shapes: "some runtimes size their outputs from the file",
    constants.dequantised_constants: "some runtimes need weights and anchors to be plain constants",
    shapes.shape_only: "more runtimes have RESHAPE",
    shapes.pack: "some runtimes lack a quantised PACK",
    shapes.reshape_encodings: "runtimes differ in where they look for the new shape",
}
"""What `fix` does for no runtime in particular, and why. These change neither the outputs nor the interface."""
