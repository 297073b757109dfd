"""Read stacks of images, and their labels, from NumPy and IDX files."""

import gzip
import math
import re
import zipfile
from pathlib import Path

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images.pixels import check_dtype

MAX_UNPACKED_BYTES = 4 << 30  # A .npy file is mapped, not loaded, and has no limit.
_IDX_NAME = re.compile(r"(idx\d?(-ubyte)?|-ubyte)(\.gz)?$", re.IGNORECASE)
_IDX_DTYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def is_array_file(path: Path) -> bool:
    """Whether the name is that of a .npy, .npz or IDX file."""
    return path.suffix.lower() in (".npy", ".npz") or bool(_IDX_NAME.search(path.name))


def read_idx(path: Path) -> Array:
    """The array in an IDX file, gzipped or not."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_DTYPES or magic[3] > 4:
            raise InputError("not an IDX file")
        dtype = np.dtype(_IDX_DTYPES[magic[2]])
        shape = [int.from_bytes(file.read(4)) for _ in range(magic[3])]
        size = _checked_bytes(math.prod(shape) * dtype.itemsize)
        # Read in pieces, so that a header that lies about the size reserves no memory.
        data = bytearray()
        while len(data) <= size and (piece := file.read(1 << 24)):
            data += piece
    if len(data) != size:
        raise InputError(f"the IDX header promises {size:,} bytes of data, which is not its length")
    return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def read_stack(path: Path) -> Array:
    """The images in an array file, as (n, h, w) or (n, h, w, channels)."""
    match path.suffix.lower():
        case ".npy":
            stack: Array = np.lib.format.open_memmap(path, mode="r")
        case ".npz":
            stack = _images_in_archive(path)
        case _:
            stack = read_idx(path)
    check_dtype(stack)
    if stack.ndim == 2:
        rows, columns = stack.shape
        if columns >= 256 and rows != columns and math.isqrt(columns) ** 2 == columns:
            raise InputError(
                f"an array of shape {stack.shape} could be one image or {rows} flattened ones; "
                "save it with shape (n, h, w)"
            )
        return stack[None]
    if stack.ndim not in (3, 4) or stack.size == 0:
        raise InputError(f"expected images of shape (n, h, w), found shape {stack.shape}")
    is_one_colour_image = stack.ndim == 3 and stack.shape[2] in (3, 4)
    return stack[None] if is_one_colour_image else stack


def open_archive(path: Path) -> np.lib.npyio.NpzFile:
    """Open a .npz file, refusing one that would unpack to more than the limit."""
    with zipfile.ZipFile(path) as archive:
        _checked_bytes(sum(member.file_size for member in archive.infolist()))
    return np.load(path, allow_pickle=False)


def _images_in_archive(path: Path) -> Array:
    with open_archive(path) as archive:
        if "images" in archive:
            return archive["images"]
        stacks = {name: array for name, array in archive.items() if array.ndim >= 2}
    if len(stacks) != 1:
        raise InputError(
            f"expected one array of images, or one named 'images'; found {sorted(stacks) or 'none'}"
        )
    return stacks.popitem()[1]


def _checked_bytes(size: int) -> int:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"the file unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES >> 30} GB, "
            "except for .npy files"
        )
    return size
