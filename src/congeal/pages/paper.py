"""Tell ink from paper, whatever the polarity, shading and range of values."""

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.images import to_grey, without_alpha

# Marks with less than this share of the text's contrast are stains or show-through.
_FAINTEST = 0.55
_LEAST_DEPTH = 32  # Of 255, so that bare paper is not amplified into marks.
_SAMPLES = 250_000


def grey_bytes(page: Array) -> Array:
    """Brightness as uint8 (h, w). Deeper images are stretched over that range."""
    page = without_alpha(page)
    if page.dtype == np.uint8 and page.shape[2:] in ((), (3,)):
        page = np.ascontiguousarray(page)
        grey = page if page.ndim == 2 else cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)
        if grey.max() > 32:  # Otherwise it is a mask, or has only a few bits.
            return grey
    grey = to_grey(page)
    # The median keeps a hot pixel from setting the range, but may erase very thin lines.
    steady = cv2.medianBlur(np.ascontiguousarray(grey), 3)
    low, high = float(steady.min()), float(steady.max())
    reach = (high - low) or np.inf
    low, high = max(float(grey.min()), low - reach), min(float(grey.max()), high + reach)
    return np.clip((grey - low) * (255 / ((high - low) or 1)) + 0.5, 0, 255).astype(np.uint8)


def sample(image: Array) -> Array:
    """A regular subset of the pixels, enough for statistics."""
    step = max(1, int(np.sqrt(image.size / _SAMPLES)))
    return image[::step, ::step]


def rough_paper(grey: Array) -> Array:
    """The tone of the paper around each pixel. This needs no knowledge of the text's size."""
    height, width = grey.shape
    window = max(max(height, width) / 8, min(height, width, 200))
    step = max(1, round(window / 21))
    coarse = cv2.medianBlur(np.ascontiguousarray(grey[::step, ::step]), 21)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def rough_ink(grey: Array) -> tuple[Array, bool]:
    """Contrast with `rough_paper`, as uint8, and whether the ink is the lighter of the two."""
    paper = rough_paper(grey)
    lighter, darker = cv2.subtract(grey, paper), cv2.subtract(paper, grey)
    # Outlines vote, not areas, so that text outweighs a scanner's lid or a picture.
    edges = sample(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, None)).astype(np.float32) ** 2
    is_light = (edges * sample(lighter)).sum() > (edges * sample(darker)).sum()
    return (lighter if is_light else darker), bool(is_light)


def noise_level(image: Array) -> float:
    """The deviation of the pixel noise, from differences between near neighbours."""
    steps = sample(cv2.absdiff(image[:, 2:], image[:, :-2])) if image.shape[1] > 2 else [0]
    return float(np.quantile(steps, 0.4)) / 0.74


def is_blank(grey: Array, noise: float) -> bool:
    """Whether no edge stands out from the noise and the grain of the paper."""
    steps = cv2.morphologyEx(cv2.blur(grey, (3, 3)), cv2.MORPH_GRADIENT, None)
    return bool(steps.max() < max(12, 3 * noise, 5 * np.quantile(sample(steps), 0.2)))


def even_ink(grey: Array, is_light: bool, size: float) -> tuple[Array, Array]:
    """The ink, and a mask of the rim where the sheet meets a darker ground, both as uint8.

    Ink runs from 0 on bare paper to 255 at the depth of the strokes nearby. `size` is the height
    of a usual glyph. The paper is what remains when everything narrower than two is closed over.
    """
    if is_light:
        grey = cv2.bitwise_not(grey)
    window = np.ones((2 * round(size) + 1,) * 2, np.uint8)
    noise = noise_level(grey)
    smooth = cv2.GaussianBlur(grey, (0, 0), min(2.0, max(0.6, size / 16))) if noise > 1 else grey
    paper = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, window)
    depth = cv2.subtract(paper, grey)
    rim = _rim_of_sheet(paper)
    for area, inside in _panels(smooth, size, window):
        rim[area] = 0
        panel = cv2.morphologyEx(smooth[area], cv2.MORPH_OPEN, window)
        text = cv2.subtract(grey[area], panel) * cv2.erode(inside, None, iterations=2)
        np.copyto(depth[area], text, where=cv2.dilate(inside, None, iterations=2) > 0)
    # A closing rides on the peaks of the paper's grain.
    grain = float(np.median(sample(depth))) if noise > 1 else 0
    depth = cv2.subtract(depth, grain)
    steady = cv2.blur(depth, (3, 3)) if noise > 4 and size > 10 else depth
    least = max(_LEAST_DEPTH, 5 * noise, 4 * grain)
    full = _stroke_depth(steady, paper, size, least, is_light)
    return cv2.divide(depth, full, scale=255), rim


def erase_along_rim(ink: Array, rim: Array) -> None:
    """Erase the marks that touch the rim. Beside a bright sheet, a table's grain looks like ink."""
    marks = cv2.inRange(ink, 80, 255)
    if (seeds := cv2.findNonZero(cv2.bitwise_and(rim, marks))) is not None:
        owner = cv2.connectedComponents(marks)[1]
        x, y = seeds.reshape(-1, 2).T
        ink[np.isin(owner, np.unique(owner[y, x]), kind="table")] = 0


def _rim_of_sheet(paper: Array) -> Array:
    """255 where the paper loses over a third of its brightness within a few pixels."""
    near = np.ones((7, 7), np.uint8)
    darkest = cv2.convertScaleAbs(cv2.erode(paper, near), alpha=1.5, beta=10)
    return cv2.compare(cv2.dilate(paper, near), darkest, cv2.CMP_GT)


def _stroke_depth(depth: Array, paper: Array, size: float, least: float, is_light: bool) -> Array:
    """For each pixel, how deep full ink is there."""
    step = max(1, round(size / 2))
    peaks = cv2.dilate(depth, np.ones((step, step), np.uint8))[step // 2 :: step, step // 2 :: step]
    if peaks.size == 0:
        return np.full_like(depth, 255)
    # Dark ink loses contrast in step with the light that falls on its paper.
    light = paper[step // 2 :: step, step // 2 :: step].astype(np.float32)
    inked = peaks > cv2.threshold(peaks, 0, 1, cv2.THRESH_OTSU)[0]
    if not inked.any():
        return np.full_like(depth, 255)
    light = (
        np.ones_like(light) if is_light else np.clip(light / (np.median(light[inked]) + 1), 0.5, 1)
    )
    usual = np.quantile(peaks[inked], 0.6) * light
    nearby = cv2.blur(cv2.dilate(peaks, np.ones((5, 5), np.uint8)), (3, 3))
    full = np.maximum(nearby, np.maximum(_FAINTEST * usual, least))
    full = np.minimum(full, 255).astype(np.uint8)
    return cv2.resize(full, depth.shape[::-1], interpolation=cv2.INTER_LINEAR)


def _panels(grey: Array, size: float, window: Array) -> list[tuple[tuple[slice, slice], Array]]:
    """Solid areas of the ink's tone, such as a title bar, on which the polarity is reversed."""
    level = cv2.threshold(np.ascontiguousarray(sample(grey)), 0, 1, cv2.THRESH_OTSU)[0]
    dark = cv2.threshold(grey, level, 1, cv2.THRESH_BINARY_INV)[1]
    step = max(1, round(size / 4))
    if not cv2.erode(dark[::step, ::step], np.ones((1, 12), np.uint8)).any():
        return []
    panels = []
    for outline in cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        if height < 1.5 * size or width < 3 * size:
            continue
        area = np.s_[y : y + height, x : x + width]
        inside = cv2.drawContours(np.zeros_like(dark[area]), [outline], 0, 1, -1, offset=(-x, -y))
        if inside.mean() < 0.85 or dark[area][inside > 0].mean() < 0.6:
            continue
        # Shade over dark text is as solid, but there it is the light tone that fills the area.
        light, shade = (
            cv2.mean(cv2.morphologyEx(grey[area], hat, window), inside)[0]
            for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)
        )
        if light < 0.6 * shade:
            panels.append((area, inside))
    return panels
