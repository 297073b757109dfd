"""Printed and hand-lettered characters for training, each in as many fonts as have it.

Only listed code points are used, and of those only letters and symbols: no digit of any script,
and no script of Omniglot's evaluation alphabets or of those kept for validation.
"""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from congeal.arrays import Array


def _span(first: int, last: int, step: int = 1) -> str:
    return "".join(map(chr, range(first, last + 1, step)))


# Within an alphabet no two characters share a shape, so capitals are apart from small letters.
ALPHABETS = {
    "Latin capitals": _span(0x41, 0x5A) + "ÆÐÞØŁ&?",
    "Latin": _span(0x61, 0x7A) + "ßæðþø",
    "Latin with marks": "aàáâäeèéêëiíïoóöõuúüùnñcç",
    "Signs": "!#$%&(*+/<=>?@[{~£¥§¶«±÷¿€",
    "Greek capitals": _span(0x391, 0x3A9),
    "Greek": _span(0x3B1, 0x3C9),
    "Cyrillic": _span(0x430, 0x44F),
    "Phonetic": _span(0x250, 0x2A8, 2),
    "Armenian": _span(0x561, 0x586),
    "Armenian capitals": _span(0x531, 0x556),
    "Hebrew": _span(0x5D0, 0x5EA),
    "Arabic": _span(0x627, 0x63A) + _span(0x641, 0x64A),
    "Devanagari": _span(0x905, 0x939),
    "Bengali": _span(0x985, 0x9B9),
    "Gujarati": _span(0xA85, 0xAB9),
    "Tamil": _span(0xB85, 0xBB9),
    "Sinhala": _span(0xD85, 0xDC6),
    "Thai": _span(0xE01, 0xE2E),
    "Lao": _span(0xE81, 0xEAE),
    "Myanmar": _span(0x1000, 0x102A),
    "Cherokee": _span(0x13A0, 0x13F4),
    "Khmer": _span(0x1780, 0x17A2),
    "Hiragana": "あいうえおかがきくぐけこさしすせそたちつてと"
    "なにぬねのはばぱひふへほまみむめもやゆよらりるれろわゐゑをん",
    "Katakana": "アイウエオカキクケコサシスセソタチツテト"
    "ナニヌネノハヒフヘホマミムメモヤユヨラリルレロワヰヱヲン",
    "Kanji 1": "人入大太犬天夫失矢木本末未禾米水氷永火小少不下上止正土王玉主生午牛手毛千干于子了予",
    "Kanji 2": "口日目白百自田由甲申旧旦且貝見月用円内肉丹舟中虫史央右石古占台合今令会全金冬各名",
    "Kanji 3": "力刀刃万方九丸几凡又友反支文父交女安字宇守穴空山川州巾市布工左在存己巴色心必戸尺",
    "Kanji 4": "休体何作使信代他付仕村材林杯板松池汁江沖決泊油法注明時昭町計記討訂打払抗折投把技",
    "Yi": _span(0xA000, 0xA03F),
    "Vai": _span(0xA500, 0xA54F),
    "Arrows": _span(0x2190, 0x21D9),
    "Mathematics": _span(0x2200, 0x2222) + _span(0x2227, 0x222E) + _span(0x2282, 0x22A5),
    "Geometric": "■□▣▤▲△▶▷▼▽◆◇◈◉○◎●◐◑◒◔◕◖◘◢◣◧◩◫◭★☆♠♡♢♣♤♥♦♧",
    "Symbols": _span(0x2600, 0x262F) + _span(0x2638, 0x265F),
    "Dingbats": _span(0x2701, 0x2727) + _span(0x2729, 0x2767, 2),
    "Icons 1": _span(0xF000, 0xF05E),
    "Icons 2": _span(0xF060, 0xF0C9),
}
# Kept out, for validation: these Omniglot alphabets, and fonts whose names start with these.
VALIDATION_ALPHABETS = ("Balinese", "Early_Aramaic", "Grantha", "Mkhedruli_(Georgian)")
HELD_OUT = ("URW", "Z003", "C059", "Klee", "Rufscript", "Delphine", "Steve", "Gamaliel", "Purisa")
# These put other shapes at letters' code points, draw in outline, or repeat another font.
_UNUSABLE = ("D050000L", "StandardSymbols", "femkeklaver", "FontAwesome.otf", "breipfont")
_FONTS_PER_FAMILY = 4
_MOST_FONTS = 130
_SIZE = 72


def font_files(folders: list[Path], held_out: bool = False) -> list[Path]:
    """The fonts under `folders` that are used for training, or else those kept from it."""
    paths = sorted({path for folder in folders for path in folder.rglob("*.[ot]tf")})
    families: dict[str, list[Path]] = {}
    for path in paths:
        if path.name.startswith(HELD_OUT) == held_out and not path.name.startswith(_UNUSABLE):
            family = "YOz" if path.name.startswith("YOz") else path.stem.split("-")[0]
            families.setdefault(family, []).append(path)
    return [
        path
        for styles in families.values()
        for path in styles[:: -(-len(styles) // _FONTS_PER_FAMILY)]
    ]


def glyphs_of(path: Path, characters: str) -> Iterator[tuple[str, Array]]:
    """Each of `characters` that the font has, with its image, ink high."""
    with TTFont(path, lazy=True) as tables:
        known = tables.getBestCmap() or {}
    font = ImageFont.truetype(path, _SIZE, layout_engine=ImageFont.Layout.BASIC)
    kinds = ("L", "S", "P", "Co") if "awesome" in path.name else ("L", "S", "P")
    for character in characters:
        if ord(character) in known and unicodedata.category(character).startswith(kinds):
            page = Image.new("L", (3 * _SIZE, 3 * _SIZE))
            ImageDraw.Draw(page).text((_SIZE, 2 * _SIZE), character, 255, font, anchor="ls")
            if box := page.getbbox():
                yield character, np.asarray(page.crop(box))


def font_glyphs(folders: list[Path]) -> tuple[list[Array], Array, Array]:
    """Every training glyph, with its character and its alphabet."""
    characters = "".join(dict.fromkeys("".join(ALPHABETS.values())))
    fonts = font_files(folders)
    images: dict[str, list[Array]] = {character: [] for character in characters}
    for index in np.random.default_rng(0).permutation(len(fonts)):
        wanted = "".join(c for c in characters if len(images[c]) < _MOST_FONTS)
        for character, image in glyphs_of(fonts[index], wanted):
            images[character].append(image)
    rows = [
        (image, character, name)
        for name, alphabet in ALPHABETS.items()
        for character in alphabet
        for image in images[character]
    ]
    pictures, character, alphabet = zip(*rows, strict=True)
    return list(pictures), np.array(character), np.array(alphabet)
