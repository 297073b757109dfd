"""Rendered pages whose text and glyph boxes are known."""

import string
from dataclasses import dataclass
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from congeal.arrays import Array

# Matplotlib ships these, so the pages are the same on every machine.
FONTS = [
    Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    for name in (
        *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "DejaVuSerif-Italic"),
        *("STIXGeneral", "STIXGeneralBol", "cmr10", "cmss10", "cmtt10"),
    )
]
# From Debian's fonts-urw-base35. These families are kept out of the network's training.
UNSEEN_FONTS = [
    Path("/usr/share/fonts/opentype/urw-base35", f"{family}-{style}.otf")
    for family, styles in {
        "C059": ("Roman", "Bold", "Italic"),
        "URWBookman": ("Light", "Demi", "LightItalic"),
        "URWGothic": ("Book", "Demi", "BookOblique", "DemiOblique"),
    }.items()
    for style in styles
]
ALPHABET = string.ascii_letters + string.digits + ".,:;!?'-()="
_WORDS = """the of and to in is that it was for on are as with his they at be this from have or by
one had not but what all were when we there can an your which their said if do will each about how
up out them then she many some so these would other into has more her two like him see time could
no make than first been its who now people my made over did down only way find use may water long
little very after words called just where most know quick jump zero exact box quiet size joy modern
office river corner minimum survey valley oxygen puzzle kept young govern climb
square wax""".split()  # noqa: SIM905


@dataclass(frozen=True)
class TextPage:
    """A page, its text, and the box of each character other than a space."""

    image: Array
    text: str
    boxes: Array

    @property
    def characters(self) -> list[str]:
        return list("".join(self.text.split()))

    def crop(self, index: int, margin: int = 2) -> Array:
        """A character as a user would cut it out."""
        x, y, width, height = self.boxes[index]
        return self.image[y - margin : y + height + margin, x - margin : x + width + margin]


def prose(rng: np.random.Generator, lines: int, columns: int = 56) -> str:
    """English words with capitals, numbers and every kind of punctuation in `ALPHABET`."""

    def word() -> str:
        text = rng.choice(_WORDS) if rng.random() > 0.06 else str(rng.integers(2000))
        text = rng.choice([text, text.capitalize(), text.upper()], p=[0.75, 0.19, 0.06])
        forms = ["{}", "{},", "{}.", "{}:", "{};", "{}!", "{}?", "{}'s", "({})", "{}-to", "{} = 7"]
        return rng.choice(forms, p=[0.66, 0.08, 0.08] + [0.0225] * 8).format(text)

    rows = [word() for _ in range(lines)]
    for row in range(lines):
        while len(rows[row]) < columns - 6:
            rows[row] += " " + word()
    return "\n".join(rows)


def specimen(rng: np.random.Generator, alphabet: str = ALPHABET) -> str:
    """Every character once, spaced out, in random order."""
    rows = np.array_split(rng.permutation(list(alphabet)), max(1, len(alphabet) // 18))
    return "\n".join(" ".join(row) for row in rows)


def render(
    text: str,
    font: Path | str = FONTS[0],
    size: int = 40,
    *,
    skew: float = 2.0,
    blur: float = 0.9,
    noise: float = 8.0,
    shading: float = 0.35,
    tracking: float = 0.0,
    leading: float = 1.4,
    seed: int = 0,
) -> TextPage:
    """Set `text` with the font's own spacing and kerning, `size` pixels to the em, and spoil it."""
    rng = np.random.default_rng(seed)
    face = ImageFont.truetype(font, size, layout_engine=ImageFont.Layout.BASIC)
    rows = text.split("\n")
    width = int(max(face.getlength(row) + tracking * size * len(row) for row in rows))
    margin = 2 * size + int(
        abs(np.sin(np.radians(skew))) * max(width, leading * size * len(rows)) / 2
    )
    picture = Image.new("L", (width + 2 * margin, int(leading * size * len(rows)) + 2 * margin))
    pen, boxes = ImageDraw.Draw(picture), []
    for number, row in enumerate(rows):
        x, y = float(margin), margin + round(leading * size * number)
        for character, following in zip(row, row[1:] + " ", strict=False):
            if character != " ":
                pen.text((round(x), y), character, 255, face)
                mask, offset = face.getmask2(character)
                boxes.append(np.add(mask.getbbox(), np.tile(np.add(offset, (round(x), y)), 2)))
            x += face.getlength(character + following) - face.getlength(following) + tracking * size
    turn = cv2.getRotationMatrix2D((picture.width / 2, picture.height / 2), skew, 1)
    ink = cv2.warpAffine(np.asarray(picture, np.float32) / 255, turn, picture.size)
    corners = np.array(boxes)[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ turn[:, :2].T + turn[:, 2]
    placed = np.hstack([corners.min(axis=1), np.ptp(corners, axis=1)]).round().astype(int)
    return TextPage(spoil(ink, rng, blur, noise, shading), text, placed)


def spoil(ink: Array, rng: np.random.Generator, blur: float, noise: float, shading: float) -> Array:
    """Print ink of 0 to 1 on unevenly lit paper, and scan it."""
    if blur:
        ink = cv2.GaussianBlur(ink, (0, 0), blur)
    light = rng.random((3, 3), np.float32)
    light = cv2.resize((light - light.min()) / np.ptp(light), ink.shape[::-1])
    scan = (235 - 205 * ink) * (1 - shading * light)
    return (scan + noise * rng.standard_normal(ink.shape, np.float32)).clip(0, 255).astype(np.uint8)


def edit_distance(a: str, b: str) -> int:
    """Levenshtein's distance."""
    other, steps = np.array(list(b), str), np.arange(len(b) + 1)
    row = steps
    for count, character in enumerate(a, 1):
        row = np.r_[count, np.minimum(row[1:] + 1, row[:-1] + (other != character))]
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])
