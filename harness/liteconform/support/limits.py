"""How large an input may be. Each limit is checked before the memory is spent; docs/ci.md lists them."""

from liteconform.errors import InputError

FILE_BYTES = 1 << 30
MODEL_BYTES = 512 << 20
TOML_BYTES = 16 << 20
TENSOR_VALUES = 200_000_000
GENERATED_VALUES = 50_000_000
"""In all the inputs, or all the outputs, of one generated case."""
OPERAND_VALUES = 1_000_000
"""In one operand of a generated builtin operator."""
PHOTO_PIXELS = 210_000_000
CASES_IN_A_FILE = 2000
PAIRWISE_KEYS = 32


def require_at_most(size: int, limit: int, what: object, unit: str) -> None:
    if size > limit:
        raise InputError(f"{what} has {size:,} {unit}, and the limit is {limit:,}")
