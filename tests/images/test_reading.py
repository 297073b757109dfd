import gzip
import pickle
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from congeal import InputError, read_image
from congeal.images import as_images, to_grey
from congeal.images.array_files import read_idx
from congeal.operators import normalise
from tests.glyphs import letter, letters, save

GLYPH = letter("R")[:, 6:]  # Not square, so that a swapped axis shows.


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def likeness(path):
    plain, other = normalise([GLYPH, path]).images
    return np.corrcoef(plain.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize("suffix", ["png", "JPG", "tif", "bmp", "gif", "webp", "pgm", "PNG"])
def test_every_format_gives_the_same_glyph(tmp_path, suffix):
    assert likeness(save(GLYPH, tmp_path / f"r.{suffix}")) > 0.995


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("black ink in alpha.png", Image.fromarray(np.dstack([0 * GLYPH] * 3 + [255 - GLYPH]))),
        ("white ink in alpha.png", Image.fromarray(np.dstack([GLYPH | 255, 255 - GLYPH]))),
        ("1000 to 4060.png", Image.fromarray(1000 + 12 * GLYPH.astype(np.uint16))),
        ("1000 to 4060.tif", Image.fromarray(1000 + 12 * GLYPH.astype(np.uint16))),
        ("float.tif", Image.fromarray(GLYPH / np.float32(1e6))),
        ("one bit.png", Image.fromarray(GLYPH > 127)),
        ("one bit.tif", Image.fromarray(GLYPH > 127)),
        ("one bit.pbm", Image.fromarray(GLYPH > 127)),
        ("cmyk.jpg", Image.fromarray(GLYPH).convert("CMYK")),
        ("cmyk.tif", Image.fromarray(GLYPH).convert("CMYK")),
        ("red on green.png", Image.fromarray(np.dstack([255 - GLYPH, GLYPH // 2, 0 * GLYPH]))),
    ],
)
def test_every_pixel_type_gives_the_same_glyph(tmp_path, name, picture):
    picture.save(tmp_path / name)
    assert likeness(tmp_path / name) > 0.97


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png", "webp"])
def test_an_exif_turn_is_read_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GLYPH)).save(tmp_path / f"r.{suffix}", exif=exif, quality=95)
    assert np.abs(to_grey(read_image(tmp_path / f"r.{suffix}")) - GLYPH).mean() < 2


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "tiff_adobe_deflate"])
def test_a_tiff_of_three_grey_pages_is_three_images(tmp_path, compression):
    first, *rest = map(Image.fromarray, pages := letters("ABC"))
    first.save(tmp_path / "s.tif", save_all=True, append_images=rest, compression=compression)
    images = as_images(tmp_path / "s.tif")
    assert_array_equal(list(images), pages)
    assert images.names[2].endswith("s.tif#2")


def test_a_large_jpeg_gives_the_same_glyph_from_a_fraction_of_its_pixels(tmp_path):
    path = save(cv2.resize(GLYPH, (2320, 2560)), tmp_path / "large.jpg")
    assert read_image(path).shape == (2560, 2320)
    assert next(as_images(path).read_each(384)).shape == (640, 580)
    assert likeness(path) > 0.99


def test_an_imagej_stack_with_one_header_is_a_stack(tmp_path):
    tifffile.imwrite(tmp_path / "s.tif", pages := letters("ABCDE"), imagej=True, truncate=True)
    assert_array_equal(list(as_images(tmp_path / "s.tif")), pages)


def test_tiff_pages_may_differ_and_be_read_in_any_order(tmp_path):
    pages = [GLYPH, np.dstack([GLYPH.T] * 3), 256 * GLYPH[:40].astype(np.uint16)]
    for page in pages:
        tifffile.imwrite(tmp_path / "s.tif", page, append=True)
    for found, page in zip(
        as_images(tmp_path / "s.tif").select([2, 1, 0]), pages[::-1], strict=True
    ):
        assert_array_equal(found, page)


def test_array_files_hold_stacks(tmp_path):
    stack = letters("ABCDE")[:, :, 4:]
    np.save(tmp_path / "a.npy", stack)
    np.savez_compressed(tmp_path / "b.npz", x=stack, y=np.arange(5))
    (tmp_path / "c-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(stack)))
    tifffile.imwrite(tmp_path / "d.tiff", stack, photometric="minisblack")
    assert_array_equal(list(as_images(tmp_path)), np.tile(stack, (4, 1, 1)))


def test_folders_are_searched_in_natural_order_past_litter(tmp_path):
    wanted = ["2.PNG", "10.Jpg", "ночь/字.png"]
    for name in [*wanted, "__MACOSX/._2.PNG", ".hidden/3.png"]:
        save(GLYPH, tmp_path / name)
    for name in (".DS_Store", "Thumbs.db", "._2.PNG", "notes.txt"):
        (tmp_path / name).write_bytes(b"litter")
    assert as_images(tmp_path).names == [str(tmp_path / name) for name in wanted]


def test_links_are_followed_once_results_are_left_out_and_other_formats_get_a_row(tmp_path):
    for name in ("elsewhere/a.png", "in/b.png", "in/out/copy.png", "in/out/.congeal/x.png"):
        save(GLYPH, tmp_path / name)
    (tmp_path / "in" / "c.HEIC").write_bytes(b"ftypheic")
    (tmp_path / "in" / "link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    images = as_images(tmp_path / "in")
    assert images.names == [
        str(tmp_path / "in" / name) for name in ("b.png", "c.HEIC", "link/a.png")
    ]
    assert "not a PNG" in str(list(images.read_each())[1])


@pytest.mark.parametrize(
    ("shape", "message"), [((55, 53, 3), "one colour image"), ((8, 1, 28, 28), "channels first")]
)
def test_other_layouts_are_named(shape, message):
    with pytest.raises(InputError, match=message):
        as_images(np.zeros(shape))


def test_a_selection_pickles_without_the_rest():
    stack = np.random.default_rng(0).integers(0, 255, (1000, 28, 28), np.uint8)
    data = pickle.dumps(as_images(stack).select([7, 3]))
    assert len(data) < 4000
    assert_array_equal(list(pickle.loads(data)), stack[[7, 3]])


def test_the_shape_of_flattened_images_is_never_guessed(tmp_path):
    with pytest.raises(InputError, match="image_shape"):
        as_images(np.zeros((5, 784)))
    np.save(tmp_path / "flat.npy", np.zeros((5, 784)))
    with pytest.raises(InputError, match="one image or 5 flattened"):
        read_image(tmp_path / "flat.npy")


def test_a_pickle_in_an_array_file_is_not_loaded(tmp_path):
    np.savez(tmp_path / "objects.npz", images=np.array([{}], object))
    with pytest.raises(InputError, match="pickle"):
        read_image(tmp_path / "objects.npz")


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_an_oversized_picture_is_refused_by_its_header(tmp_path, side):
    data = bytearray(save(GLYPH, tmp_path / "big.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "big.png").write_bytes(data)
    with pytest.raises(InputError, match="limit is 150,000,000 pixels"):
        read_image(tmp_path / "big.png")


def test_an_oversized_idx_file_is_refused_by_its_header(tmp_path):
    (tmp_path / "x-ubyte").write_bytes(b"\0\0\x08\x03" + b"\x7f\xff\xff\xff" * 3)
    with pytest.raises(InputError, match="limit"):
        read_idx(tmp_path / "x-ubyte")


@given(
    st.lists(st.tuples(st.integers(0, 20), st.integers(0, 255)), max_size=3),
    st.integers(0, 400),
    st.booleans(),
)
def test_a_damaged_idx_file_gives_images_or_reasons(tmp_path_factory, changes, length, zipped):
    whole = idx(np.arange(210, dtype=np.uint8).reshape(5, 6, 7))
    data = bytearray(gzip.compress(whole, mtime=0) if zipped else whole)
    for place, value in changes:
        data[place] = value
    path = tmp_path_factory.mktemp("idx") / ("x-ubyte.gz" if zipped else "x-ubyte")
    path.write_bytes(data[:length])
    outcomes = list(as_images(path).read_each())
    assert all(str(one) if isinstance(one, InputError) else one.ndim >= 2 for one in outcomes)
    assert length >= len(data) or isinstance(outcomes[0], InputError)


def test_every_kind_of_png_agrees_with_opencv(shared_data):
    paths = sorted((shared_data / "images" / "pngsuite").glob("*.png"))
    assert len(paths) == 30
    for path in paths:
        ours, theirs = read_image(path), cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        assert ours.dtype == theirs.dtype
        theirs = np.atleast_3d(theirs)
        alpha = theirs[..., 3:]
        solid = (alpha == alpha.max(initial=0)).all(axis=2)
        expected = theirs[..., 2::-1][solid] if theirs.shape[2] > 1 else theirs[solid]
        assert solid.any()
        found = np.broadcast_to(np.atleast_3d(ours)[solid], expected.shape)
        assert_allclose(found, expected, atol=1, err_msg=path.name)


def test_all_eight_exif_orientations_show_one_picture(shared_data):
    pictures = [to_grey(image) for image in as_images(shared_data / "images" / "exif-orientation")]
    assert [picture.shape for picture in pictures] == [(1800, 1200)] * 8
    assert max(np.abs(picture - pictures[0]).mean() for picture in pictures) < 3
