"""The options that a case's file can leave out and mean the same, as real exporters do."""

from liteconform.operators.common.space import Keys
from liteconform.operators.detection.generate.spec import DEFAULTS
from liteconform.operators.detection.options import Options

OPTIONAL = ("detections_per_class", "use_regular_nms")


def omitting(keys: Keys, name: str) -> Keys | None:
    """The same case with no such option in its file, or None if it needs that. `keys` are a detector's."""
    broken = keys.get("malformed", {})
    for each in (keys, keys | broken):
        if each.get(name, DEFAULTS[name]) != getattr(Options, name) or name in each.get("raw_options", {}):
            return None
    changed = keys | {"omit": [*keys.get("omit", ()), name]}
    return changed | {"malformed": broken | {"omit": [*broken["omit"], name]}} if "omit" in broken else changed
