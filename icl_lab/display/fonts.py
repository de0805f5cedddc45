"""A font with Chinese letters, for figures. Needs the extra `plot`."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager

from icl_lab.display.sentences import translated
from icl_world import notice, say

SOME_LETTERS = "\u8bb2\u4e49\u8d1d\u53f6\u65af"  # "the notes" and "Bayes", in simplified Chinese
MAINLAND = ("YaHei", "PingFang SC", "Sans CJK SC", "Sans SC", "Sans GB")  # in their fonts' names


@cache
def chinese_font() -> str | None:
    """The name of an installed font that has the letters, if there is one."""
    manager = font_manager.fontManager
    installed = set(font_manager.findSystemFonts())
    # matplotlib lists the fonts once for good, so it misses one that is installed later.
    for path in installed - {font.fname for font in manager.ttflist}:
        with suppress(RuntimeError, OSError):  # as for a font of emoji
            manager.addfont(path)

    names = sorted({font.name for font in manager.ttflist if font.fname in installed})
    preferred = [name for part in MAINLAND for name in names if part in name]
    return next((name for name in [*preferred, *names] if has_the_letters(name)), None)


def has_the_letters(name: str) -> bool:
    if "LastResort" in name.replace(" ", ""):  # it has a box for every letter
        return False
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[name])))
    return all(font.get_char_index(ord(letter)) for letter in SOME_LETTERS)


@cache  # so that it is said once
def drawable(lang: str) -> str:
    """The language that figures can have here."""
    if lang == "en" or chinese_font():
        return lang
    remedy = say("install Noto Sans CJK SC (on Debian and Ubuntu: apt install fonts-noto-cjk)")
    notice(translated(say("No font has Chinese, so figures stay in English; {}.", remedy), lang))
    return "en"
