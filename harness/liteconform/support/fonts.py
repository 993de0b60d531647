"""Fonts for pictures, since Pillow's own has only ASCII. Kurinto Sans has most scripts, in a file for each CJK one."""

import re
from functools import cache
from importlib.resources import files

from PIL import ImageFont

_FOLDER = files("weblate_fonts") / "static/weblate_fonts/kurinto/ttf"
_SCRIPTS = {"KR": "[\uac00-\ud7a3]", "JP": "[\u3040-\u30ff]", "SC": "[\u3400-\u9fff]"}
"""Hangul, kana and Han, in the order in which they settle it."""


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    return _load(next((name for name, letters in _SCRIPTS.items() if re.search(letters, text)), ""), size)


@cache
def _load(script: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(_FOLDER / f"KurintoSans{script}-Rg.ttf"), size)
