"""Kernels that sample warped images and fit their warps to a template.

A point p of the aligned frame is found in an image at matrix @ (p + bend(p)), both measured from
the centre in units of the frame's side. A pixel that is masked or out of view samples as NaN.
The callers in `templates` settle every dtype and layout.
"""

import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined, kernel

_BLOCK = 512  # Points summed at a time, so that every row of a template stays in the L1 cache.
_OUTLIER_SCALE = 8.0  # A residual this many times the typical squared one keeps a quarter weight.
_SMALLEST_SCATTER = 1e-5


@inlined
def _dot(a: Array, b: Array) -> np.float32:
    total = np.float32(0)
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@inlined
def _add_scaled(total: Array, factor: np.float32, row: Array) -> None:
    for i in range(total.size):
        total[i] += factor * row[i]


@kernel
def _sample(
    image: Array, fit: Array, points: Array, bends: Array, view: Array, work: Array, out: Array
) -> None:
    """Bilinear samples of a (channels, h, w) image, channel after channel.

    `view` is pixels a unit, the centre's x and y, and how far inside the edge a sample must be.
    """
    channels, height, width = image.shape
    count = points.shape[1]
    xs, ys, corners = work[0, :count], work[1, :count], work[2, :count].view(np.uint32)
    frame_x, frame_y = points[0], points[1]
    for i in range(count):
        xs[i], ys[i] = frame_x[i], frame_y[i]
    for mode in range(len(bends)):
        _add_scaled(xs, fit["bend"][0, mode], bends[mode])
        _add_scaled(ys, fit["bend"][1, mode], bends[mode])

    m = fit["matrix"]
    a, b, c = np.float32(m[0, 0]), np.float32(m[0, 1]), np.float32(m[0, 2])
    d, e, f = np.float32(m[1, 0]), np.float32(m[1, 1]), np.float32(m[1, 2])
    g, h = np.float32(m[2, 0]), np.float32(m[2, 1])
    zoom, centre_x, centre_y, margin = view[0], view[1], view[2], view[3]
    zero, one = np.float32(0), np.float32(1)
    last_x, last_y = np.float32(width - 1), np.float32(height - 1)
    for i in range(count):
        factor = zoom / (g * xs[i] + h * ys[i] + one)
        x = (a * xs[i] + b * ys[i] + c) * factor + centre_x
        y = (d * xs[i] + e * ys[i] + f) * factor + centre_y
        inside = (x >= margin) & (x <= last_x - margin) & (y >= margin) & (y <= last_y - margin)
        x = x if inside & (x > zero) else zero  # NaN is not inside, so the index is always valid.
        y = y if inside & (y > zero) else zero
        column = np.floor(x if x < last_x - one else last_x - one)
        row = np.floor(y if y < last_y - one else last_y - one)
        corners[i] = np.int32(row) * np.int32(width) + np.int32(column)
        xs[i] = (x - column if x < last_x else one) if inside else np.float32(np.nan)
        ys[i] = y - row if y < last_y else one

    for channel in range(channels):
        upper = image[channel].reshape(-1)
        upper_right, lower, lower_right = upper[1:], upper[width:], upper[width + 1 :]
        values = out[channel * count : (channel + 1) * count]
        for i in range(count):
            at = corners[i]
            top = upper[at] + xs[i] * (upper_right[at] - upper[at])
            bottom = lower[at] + xs[i] * (lower_right[at] - lower[at])
            values[i] = top + ys[i] * (bottom - top)


@kernel
def sample(
    images: Array, fits: Array, points: Array, bends: Array, view: Array, out: Array
) -> None:
    """Fill each row of `out` with the samples of one fit's image."""
    work = np.empty((3, points.shape[1]), np.float32)
    for index in range(len(fits)):
        fit = fits[index]
        _sample(images[fit["image"]], fit, points, bends, view, work, out[index])


@kernel
def accumulate(
    images: Array, fits: Array, points: Array, bends: Array, view: Array, sums: Array
) -> None:
    """Add to sums[0] the samples less their offsets, and to sums[1] the gains of those in view."""
    count = points.shape[1]
    work = np.empty((3, count), np.float32)
    samples = np.empty(images.shape[1] * count, np.float32)
    for index in range(len(fits)):
        fit = fits[index]
        _sample(images[fit["image"]], fit, points, bends, view, work, samples)
        for channel in range(images.shape[1]):
            values, totals, gains = samples[channel * count :], sums[0, channel], sums[1, channel]
            gain, offset = fit["gain"], fit["light"][images.shape[1] + channel]
            for i in range(count):
                seen = values[i] == values[i]
                totals[i] += values[i] - offset if seen else np.float32(0)
                gains[i] += gain if seen else np.float32(0)


@kernel
def _move(fit: Array, step: Array, generators: int) -> None:
    """Compose with the Cayley transform of a step, which keeps a warp in its family exactly."""
    turn, scale = (step[2] if generators > 2 else 0.0), (step[3] if generators > 3 else 0.0)
    stretch, shear = (step[4], step[5]) if generators > 4 else (0.0, 0.0)
    tilt_x, tilt_y = (step[6], step[7]) if generators > 6 else (0.0, 0.0)
    a, b = 1 - (scale + stretch) / 2, (turn - shear) / 2
    c, d = -(turn + shear) / 2, 1 - (scale - stretch) / 2
    k = 2 / (a * d - b * c)
    m = fit["matrix"]
    for row in range(3):
        x, y, z = m[row, 0], m[row, 1], m[row, 2]
        m[row, 0] = x * (k * d - 1) - y * k * c + z * tilt_x
        m[row, 1] = y * (k * a - 1) - x * k * b + z * tilt_y
        m[row, 2] = x * step[0] + y * step[1] + z
    corner = m[2, 2]
    for row in range(3):
        for column in range(3):
            m[row, column] /= corner
    modes = (len(step) - generators) // 2
    for axis in range(2):
        for mode in range(modes):
            fit["bend"][axis, mode] += step[generators + axis * modes + mode]


@kernel
def _deformation(fit: Array, generators: int, out: Array) -> None:
    """How far a warp has gone along each generator and mode, to first order. Shifts are free."""
    m = fit["matrix"]
    cosine, sine = (m[0, 0] + m[1, 1]) / 2, (m[1, 0] - m[0, 1]) / 2
    stretch, shear = (m[0, 0] - m[1, 1]) / 2, (m[0, 1] + m[1, 0]) / 2
    area = cosine * cosine + sine * sine
    amounts = (
        0.0,
        0.0,
        sine / np.sqrt(area),
        np.log(area) / 2,
        (cosine * stretch + sine * shear) / area,
        (cosine * shear - sine * stretch) / area,
        m[2, 0],
        m[2, 1],
    )
    for k in range(generators):
        out[k] = amounts[k]
    modes = (len(out) - generators) // 2
    for axis in range(2):
        for mode in range(modes):
            out[generators + axis * modes + mode] = fit["bend"][axis, mode]


@kernel
def move(fits: Array, steps: Array, generators: int, deformations: Array) -> None:
    """Take one step for each fit, and say how deformed that leaves it."""
    for index in range(len(fits)):
        _move(fits[index], steps[index], generators)
        _deformation(fits[index], generators, deformations[index])


@kernel
def _weigh(residuals: Array, seen: Array, edges: Array, scatter: float, weights: Array) -> float:
    """Set Geman-McClure weights, and return the mean squared residual under them.

    That mean counts each point by the template's edge there: blank paper always fits, and would
    otherwise make every stroke look like an outlier.
    """
    sharpness, one = np.float32(1 / (_OUTLIER_SCALE * scatter)), np.float32(1)
    total, mass = np.float32(0), np.float32(1e-20)
    for i in range(residuals.size):
        squared = residuals[i] * residuals[i]
        root = seen[i] / (one + squared * sharpness)
        weights[i] = root * root
        total += root * root * edges[i] * squared
        mass += root * root * edges[i]
    return max(float(total / mass), _SMALLEST_SCATTER)


@kernel
def _normal_matrix(rows: Array, weights: Array, work: Array, out: Array) -> None:
    """The lower triangle of rows @ diag(weights) @ rows.T."""
    for a in range(len(rows)):
        for b in range(a + 1):
            out[a, b] = 0
    for start in range(0, weights.size, _BLOCK):
        block = weights[start : start + _BLOCK]
        weighted = work[: block.size]
        for a in range(len(rows)):
            row = rows[a, start:]
            for i in range(block.size):
                weighted[i] = block[i] * row[i]
            for b in range(a + 1):
                out[a, b] += _dot(weighted, rows[b, start:])


@kernel
def _factor(matrix: Array) -> None:
    """Cholesky in place, keeping reciprocals on the diagonal, with pivots held above zero."""
    for a in range(len(matrix)):
        for b in range(a + 1):
            total = matrix[a, b]
            for k in range(b):
                total -= matrix[a, k] * matrix[b, k]
            if b < a:
                matrix[a, b] = total * matrix[b, b]
            else:
                matrix[a, a] = 1 / np.sqrt(max(total, 1e-5 * matrix[a, a] + 1e-6))


@kernel
def _solve(factor: Array, vector: Array) -> None:
    for a in range(len(vector)):
        for k in range(a):
            vector[a] -= factor[a, k] * vector[k]
        vector[a] *= factor[a, a]
    for a in range(len(vector) - 1, -1, -1):
        vector[a] *= factor[a, a]
        for k in range(a):
            vector[k] -= factor[a, k] * vector[a]


@kernel
def _describe(
    fit: Array, values: Array, residuals: Array, seen: Array, weights: Array, edges: Array
) -> float:
    """Record how well the template fits; return the weighted mean squared residual."""
    count, total, missed = np.float32(1e-9), np.float32(0), np.float32(0)
    mass, squares = np.float32(1e-9), np.float32(0)
    detail, detail_seen = np.float32(1e-20), np.float32(0)
    for i in range(values.size):
        count += seen[i]
        total += values[i]
        missed += abs(residuals[i])
        mass += weights[i]
        squares += weights[i] * residuals[i] * residuals[i]
        detail += edges[i] * edges[i]
        detail_seen += edges[i] * edges[i] * seen[i]
    mean, spread = total / count, np.float32(1e-9)
    for i in range(values.size):
        spread += seen[i] * abs(values[i] - mean)
    # Else a small mark on noisy paper would fit best with most of the paper out of view.
    lost_paper = max(float(detail_seen / detail * values.size - count), 0.0)
    lost_noise = lost_paper * min(missed / count, 0.6 * np.sqrt(fit["noise"]))
    fit["misfit"] = (missed + lost_noise) / (spread + lost_noise)
    return float(squares / mass)


@kernel
def refine(
    images: Array,
    fits: Array,
    points: Array,
    bends: Array,
    view: Array,
    rows: Array,
    edges: Array,
    stiffness: Array,
    reach: Array,
    steps: int,
    tolerance: float,
) -> None:
    """Improve each fit by reweighted Gauss-Newton steps, with the template's own gradients.

    The samples are regressed on `rows`: the template's channels and other terms for the lighting,
    then its rate of change under each generator and mode. `stiffness` is a prior's precision for
    each of those, per unit of squared residual, and `reach` the squared pixels that each moves.
    """
    channels, size, moves = images.shape[1], len(rows), len(stiffness)
    lights, generators = size - moves, moves - 2 * len(bends)
    work = np.empty((7, edges.size), np.float32)
    values, seen, residuals, weights = work[3], work[4], work[5], work[6]
    factor, step, deformation = np.empty((size, size)), np.empty(size), np.empty(moves)
    shares, total = np.empty(channels), 1e-20
    for k in range(channels):
        shares[k] = _dot(rows[k], rows[k])
        total += shares[k]
    for index in range(len(fits)):
        fit = fits[index]
        light, gain, scatter = fit["light"], float(fit["gain"]), float(fit["scatter"])
        for done in range(steps):
            _sample(images[fit["image"]], fit, points, bends, view, work, values)
            for i in range(values.size):
                residuals[i] = values[i]
            for k in range(lights):
                _add_scaled(residuals, -light[k], rows[k])
            for i in range(values.size):
                is_seen = values[i] == values[i]
                seen[i] = np.float32(1) if is_seen else np.float32(0)
                values[i] = values[i] if is_seen else np.float32(0)
                residuals[i] = residuals[i] if is_seen else np.float32(0)
            if done == 0:  # What was an outlier on the level before need not be one here.
                scatter = _weigh(residuals, seen, edges, 4 * scatter, weights)
            scatter = _weigh(residuals, seen, edges, scatter, weights)
            # Regression understates the gain of a poor fit, and the step would then overshoot.
            slope = (max(gain, 0.05) + np.sqrt(gain * gain + scatter)) / 2
            # Noise averages out over many more points than a real difference does.
            caution = max(scatter - 1.5 * fit["noise"], 0.1 * scatter) / (slope * slope)
            if done % 3 == 0:  # A stale matrix changes the path, but not where it ends.
                _normal_matrix(rows, weights, work[0], factor)
                for k in range(moves):
                    factor[lights + k, lights + k] += caution * stiffness[k]
                _factor(factor)
            weighted = work[0]
            for i in range(values.size):
                weighted[i] = weights[i] * residuals[i]
            for k in range(size):
                step[k] = _dot(weighted, rows[k])
            _deformation(fit, generators, deformation)
            for k in range(moves):
                step[lights + k] += slope * caution * stiffness[k] * deformation[k]
            _solve(factor, step)

            gain, length, relit = 0.0, 1e-20, 0.0
            for k in range(lights):
                light[k] += step[k]
                relit = max(relit, abs(step[k]))
                gain += light[k] * shares[k] / total if k < channels else 0.0
            for k in range(moves):
                length += reach[k] * step[lights + k] ** 2
            length = np.sqrt(length) / slope
            for k in range(moves):
                step[lights + k] *= -min(1.0, 1 / length) / slope  # Gradients hold for a pixel.
            _move(fit, step[lights:], generators)
            fit["last_step"] = length
            # A poor fit has no exact answer. Until the light settles, residuals are not final.
            if length < tolerance + 0.3 * min(caution, 0.3) and relit < 0.04:
                break

        fit["gain"], fit["scatter"], fit["overlap"] = gain, scatter, _dot(seen, edges)
        leftover = _describe(fit, values, residuals, seen, weights, edges)
        fit["quality"] = max(gain, 0.0) / np.sqrt(gain * gain + leftover + 1e-12)
        variance = 0.0
        for k in range(generators):  # The diagonal of the inverse, with the bends held still.
            for j in range(size):
                step[j] = 1.0 if j == lights + k else 0.0
            _solve(factor, step[: lights + generators])
            variance += reach[k] * step[lights + k]
        fit["uncertainty"] = np.sqrt(scatter * variance) / slope
