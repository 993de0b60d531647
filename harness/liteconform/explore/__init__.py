"""Finds faults that nobody wrote a case for.

Everything here works on the keys of a case file, so whatever it finds can be written down as one.
"""

from typing import Any, TypeAlias

Keys: TypeAlias = dict[str, Any]
