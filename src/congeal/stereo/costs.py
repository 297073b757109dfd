"""The cost of each match, averaged over a support that stops at colour edges.

A cost volume is int16 (rows, width, depth), with depth a whole number of vectors.
"""

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined
from congeal.stereo import lanes
from congeal.stereo.lanes import LANES, distance, lanes_kernel, load, minimum, store

MAX_COST = 4000  # Above any real cost: it bars the lanes that pad the depth.
# Each difference is cut at a limit, in levels of 0..1023, and then weighted.
COLOUR_LIMIT, COLOUR_WEIGHT = 60, 3
GRADIENT_LIMIT, ACROSS_WEIGHT, DOWN_WEIGHT = 28, 14, 10
CENSUS_WEIGHT = 150
# A neighbour counts in the census if it is within this of the centre, plus half the mean gap.
LIKE_GREY = 80
# What a match outside the other view costs: more than a true match, less than a false one.
UNSEEN_COST = 1350
# How much support passes from one pixel to the next: along a row, down a column, and at least.
ROW_REACH, COLUMN_REACH, LEAST_REACH = 0.95, 0.7, 0.13
EDGE_CONTRAST = 20.0
CLEAN_STEP = 5  # Two fifths of the steps in a clean photograph are no larger.

_PLANES = 7
_RIM = 4
# Columns an even number apart, because many sensors give odd and even columns different gains.
_CENSUS = np.array([(y, x) for y in range(-2, 3) for x in (-2, 0, 2) if y or x] + [(0, -4), (0, 4)])


def describe(colour: Array, mirrored: bool, margin: int) -> Array:
    """What is compared at each pixel: three colours, two gradients, a census and its mask.

    `colour` is int16 (3, h, w). The result is int16 (h, 7, margin + w + margin). A `mirrored`
    view is described as it was before it was mirrored.
    """
    _, height, width = colour.shape
    grey = colour[0] + 2 * colour[1] + colour[2]
    grey = cv2.copyMakeBorder(grey, _RIM, _RIM, _RIM, _RIM + LANES, cv2.BORDER_REFLECT_101)
    features = np.zeros((height, _PLANES, width + 2 * margin), np.int16)
    features[:, :3, margin : margin + width] = colour.transpose(1, 0, 2)
    step = -1 if mirrored else 1
    _describe_texture(grey, _CENSUS @ (grey.shape[1], step), step, width, margin, features)
    return features


@lanes_kernel
def _describe_texture(
    grey: Array, neighbours: Array, step: int, width: int, margin: int, features: Array
) -> None:
    stride, length = grey.shape[1], features.shape[2]
    for y in range(len(features)):
        for x in range(0, width, LANES):
            at = (y + _RIM) * stride + x + _RIM
            out = (y * _PLANES + 3) * length + margin + x
            store(features, out, (load(grey, at + step) - load(grey, at - step)) >> 2)
            store(features, out + length, (load(grey, at + stride) - load(grey, at - stride)) >> 2)
            centre = load(grey, at)
            limit = lanes.splat(LIKE_GREY)
            for offset in neighbours:
                limit = limit + (distance(load(grey, at + offset), centre) >> 5)
            # Unlike neighbours are often on another surface, and would make it look too wide.
            darker = alike = lanes.splat(0)
            for offset in neighbours:
                neighbour = load(grey, at + offset)
                darker = darker * 2 + lanes.where_less(neighbour, centre, 1, 0)
                alike = alike * 2 + lanes.where_less(distance(neighbour, centre), limit, 1, 0)
            store(features, out + 2 * length, darker)
            store(features, out + 3 * length, alike)


def colour_steps(colour: Array) -> Array:
    """How much each pixel differs from the one to its left and the one above: int16 (2, h, w)."""
    steps = np.zeros((2, *colour.shape[1:]), np.int16)
    for plane in colour:
        plane = cv2.medianBlur(plane, 3)
        np.maximum(steps[0, :, 1:], np.abs(plane[:, 1:] - plane[:, :-1]), out=steps[0, :, 1:])
        np.maximum(steps[1, 1:], np.abs(plane[1:] - plane[:-1]), out=steps[1, 1:])
    # In a noisy view every step would pass for an edge.
    sample = steps[0, ::5, ::5]
    usual = np.partition(sample, 2 * sample.size // 5, axis=None)[2 * sample.size // 5]
    if usual > CLEAN_STEP:
        steps *= np.int16(round(8 * max(CLEAN_STEP / usual, 1 / 3)))
        steps >>= 3
    return steps


def aggregated_costs(
    own: Array, other: Array, steps: Array, lowest: int, count: int, volume: Array
) -> None:
    """Fill `volume` for `count` disparities from `lowest`. `other` describes a mirrored view.

    A pixel's support is the product of the reaches on the way to it, along a column and then a
    row. That is a tree filter (Yang, 2012), which takes two passes on each axis.
    """
    likeness = np.exp(-np.arange(steps.max() + 1) / EDGE_CONTRAST)
    reach = LEAST_REACH + np.outer((ROW_REACH - LEAST_REACH, COLUMN_REACH - LEAST_REACH), likeness)
    shares = np.empty((4, *steps.shape[1:]), np.int16)
    _support_shares(steps, reach.astype(np.float32), np.empty(steps.shape[1:], np.float32), shares)
    _aggregate(own, other, shares, lowest, count, volume)


@lanes_kernel
def _support_shares(steps: Array, reach: Array, mass: Array, shares: Array) -> None:
    """For the passes right, left, down and up: the share of each mean that the last one gives."""
    height, width = mass.shape
    one, unit = np.float32(1), np.float32(lanes.LARGEST)
    for y in range(height):
        carried = np.float32(0)
        for x in range(width):
            passed = reach[0, np.uint16(steps[0, y, x])] * carried
            carried = mass[y, x] = one + passed
            shares[0, y, x] = np.int32(unit * passed / carried)
        shares[1, y, width - 1] = 0
        for x in range(width - 1, 0, -1):
            link = reach[0, np.uint16(steps[0, y, x])]
            passed = link * carried
            carried = mass[y, x - 1] = passed + (one - link * link) * mass[y, x - 1]
            shares[1, y, x - 1] = np.int32(unit * passed / carried)
    shares[2, 0] = shares[3, height - 1] = 0
    for y in range(1, height):
        for x in range(width):
            passed = reach[1, np.uint16(steps[1, y, x])] * mass[y - 1, x]
            mass[y, x] += passed
            shares[2, y, x] = np.int32(unit * passed / mass[y, x])
    for y in range(height - 1, 0, -1):
        for x in range(width):
            link = reach[1, np.uint16(steps[1, y, x])]
            passed = link * mass[y, x]
            mass[y - 1, x] = passed + (one - link * link) * mass[y - 1, x]
            shares[3, y - 1, x] = np.int32(unit * passed / mass[y - 1, x])


@inlined
def _blend(volume: Array, here: int, there: int, share: int) -> None:
    cost = load(volume, here)
    gap = load(volume, there) - cost
    store(volume, here, cost + lanes.high_product(gap + gap, share))


@lanes_kernel
def _aggregate(
    own: Array,
    other: Array,
    shares: Array,
    lowest: int,
    count: int,
    volume: Array,
) -> None:
    height, width, depth = volume.shape
    length, row = own.shape[2], width * depth
    margin = (length - width) // 2
    for y in range(height):
        for x in range(width):
            mirror, here, column = (
                width - 1 - x + lowest,
                y * row + x * depth,
                np.uint32(margin + x),
            )
            red, green, blue = own[y, 0, column], own[y, 1, column], own[y, 2, column]
            across, down = own[y, 3, column], own[y, 4, column]
            darker, alike, share = own[y, 5, column], own[y, 6, column], shares[0, y, x]
            for d in range(0, depth, LANES):
                at = y * _PLANES * length + margin + mirror + d
                gap = distance(load(other, at), red) + distance(load(other, at + length), green)
                gap = gap + distance(load(other, at + 2 * length), blue)
                cost = minimum(gap, COLOUR_LIMIT) * COLOUR_WEIGHT
                gap = distance(load(other, at + 3 * length), across)
                cost = cost + minimum(gap, GRADIENT_LIMIT) * ACROSS_WEIGHT
                gap = distance(load(other, at + 4 * length), down)
                cost = cost + minimum(gap, GRADIENT_LIMIT) * DOWN_WEIGHT
                gap = lanes.count_bits((load(other, at + 5 * length) ^ darker) & alike)
                cost = cost + gap * CENSUS_WEIGHT
                index = lanes.lane_numbers() + d
                cost = lanes.where_less(index, max(-mirror, 0), UNSEEN_COST, cost)
                cost = lanes.where_less(index, min(width - mirror, depth), cost, UNSEEN_COST)
                store(volume, here + d, lanes.where_less(index, count, cost, MAX_COST))
                if x:
                    _blend(volume, here + d, here + d - depth, share)
        for x in range(width - 2, -1, -1):
            for here in range(y * row + x * depth, y * row + (x + 1) * depth, LANES):
                _blend(volume, here, here + depth, shares[1, y, x])
        for x in range(width if y else 0):
            for here in range(y * row + x * depth, y * row + (x + 1) * depth, LANES):
                _blend(volume, here, here - row, shares[2, y, x])
    for y in range(height - 2, -1, -1):
        for x in range(width):
            for here in range(y * row + x * depth, y * row + (x + 1) * depth, LANES):
                _blend(volume, here, here + row, shares[3, y, x])
