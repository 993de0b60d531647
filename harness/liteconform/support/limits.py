"""How large an input may be. Each limit is checked before the memory is spent; docs/inputs.md lists them."""

from liteconform.errors import InputError

MODEL_BYTES = 512 << 20
"""Bytes in a model."""
TOML_BYTES = 16 << 20
"""Bytes in a case file, or a file of known deviations."""
FILE_BYTES = 1 << 30
"""Bytes in any other file, and in an .npz when it is unpacked."""
TENSOR_VALUES = 200_000_000
"""Values in a tensor that a model declares, or that its options imply."""
GENERATED_VALUES = 50_000_000
"""Values in all the inputs, or all the outputs, of one generated case."""
OPERAND_VALUES = 1_000_000
"""Values in one operand of a generated builtin operator."""
PHOTO_PIXELS = 210_000_000
"""Pixels in a photo."""
CASES_IN_A_FILE = 2000
"""Cases that one file expands to."""
PAIRWISE_KEYS = 32
"""Keys in one `pairwise`."""
STEPS_IN_A_GRAPH = 64
"""Steps in a generated graph."""
NUMBERS_IN_A_KEY = 16
"""Numbers in a list among a builtin operator's keys."""


def require_at_most(size: int, limit: int, what: object, unit: str) -> None:
    if size > limit:
        raise InputError(f"{what} has {size:,} {unit}, and the limit is {limit:,}")
