"""Every way of storing one picture gives that picture."""

import bz2
import io
import logging
import pickle
import struct
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import pillow_heif
import pypdfium2
import pytest
import tifffile
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st
from PIL import Image, ImageOps

from citp_dask.errors import ImageError, InputError
from citp_dask.inputs.images import Picture, read_image
from citp_dask.inputs.records import ImageRef, as_refs

Y, X = np.indices((96, 64))
GREY = (140 + 150 * np.sin(X / 7) * np.cos(Y / 11 + X / 30)).clip(0, 255).astype(np.uint8)
RGB = np.dstack([GREY, GREY // 2 + 100, 255 - GREY])
DEEP, DEEP_RGB = GREY.astype(np.uint16) * 257, RGB.astype(np.uint16) * 257
BLACK = np.zeros_like(DEEP)
HALF = np.full_like(DEEP, 2**15)


def error(data, expected=GREY):
    pixels, _ = Picture(data).pixels("L" if expected.ndim == 2 else "RGB")
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(int) - expected).mean()


def tiff(values, photometric="minisblack", planar=False, **options):
    file = io.BytesIO()
    values = np.moveaxis(values, -1, 0) if planar else values
    layout = "separate" if planar else None
    tifffile.imwrite(file, values, photometric=photometric, planarconfig=layout, **options)
    return file.getvalue()


def saved(values, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(values) if isinstance(values, np.ndarray) else values).save(
        file, kind, **options
    )
    return file.getvalue()


def keyed(png, *key):
    """The PNG file with one colour made transparent."""
    chunk = b"tRNS" + struct.pack(f">{len(key)}H", *key)
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return png[:33] + framed + png[33:]


def heic(values, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(values)).save(file, quality=90, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw", "byteorder": ">", "tile": (32, 32)}]
)
@pytest.mark.parametrize(
    ("values", "how", "expected"),
    [
        (~GREY, {"photometric": "miniswhite"}, GREY),
        (~DEEP, {"photometric": "miniswhite"}, GREY),
        (1 - GREY / np.float32(255), {"photometric": "miniswhite"}, GREY),
        ((GREY.astype(int) - 128).astype(np.int8), {}, GREY),
        ((DEEP.astype(int) - 2**15).astype(np.int16), {}, GREY),
        (DEEP.astype(np.uint32) * 65537, {}, GREY),
        (GREY / 255, {}, GREY),
        (RGB, {"photometric": "rgb", "planar": True}, RGB),
        (DEEP_RGB, {"photometric": "rgb", "planar": True}, RGB),
        (DEEP_RGB // 16, {"photometric": "rgb"}, RGB),
        (RGB / np.float32(255), {"photometric": "rgb"}, RGB),
        (np.dstack([~DEEP_RGB, BLACK]), {"photometric": "separated", "planar": True}, RGB),
        (np.dstack([BLACK, ~DEEP]), {"extrasamples": ["unassalpha"]}, GREY),
        (np.dstack([0 * GREY, ~GREY]), {"extrasamples": ["unassalpha"], "planar": True}, GREY),
        (np.dstack([DEEP // 2, HALF]), {"extrasamples": ["assocalpha"]}, GREY // 2 + 127),
        (np.rot90(DEEP), {"extratags": [(274, "H", 1, 6)]}, GREY),
        (~DEEP, {"photometric": "palette", "colormap": [np.arange(65535, -1, -1, "u2")] * 3}, GREY),
    ],
)
def test_tiff_samples(values, how, expected, options):
    assert error(tiff(values, **how, **options), expected) < 0.6


def test_a_tiff_with_damaged_tags_prints_nothing(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])  # as outside pytest
    data = tiff(DEEP)
    Picture(data[:9] + b"\1" + data[10:]).pixels()  # 256 tags more than there are
    assert not capsys.readouterr().err


def test_png_transparency_at_every_depth():
    paper = GREY == 255
    grey, colour = np.where(paper, 1, DEEP), np.where(paper[..., None], 1, DEEP[..., None])
    assert error(keyed(imagecodecs.png_encode(grey), 1)) == 0
    assert error(keyed(imagecodecs.png_encode(colour.repeat(3, 2)), 1, 1, 1)) == 0
    assert error(imagecodecs.png_encode(np.dstack([BLACK, ~DEEP]))) == 0
    shallow = bytearray(saved(Image.fromarray(GREY // 17).convert("P"), "PNG", bits=4))
    shallow[25] = 0  # the same 4-bit numbers as grey levels, with no palette
    shallow[29:33] = struct.pack(">I", zlib.crc32(shallow[12:29]))
    levels = bytes(shallow[:33] + shallow[shallow.index(b"IDAT") - 4 :])
    assert error(keyed(levels, 3), np.where(GREY // 17 == 3, 255, GREY // 17 * 17)) == 0


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "JPEG", "BMP"])
def test_pixels_that_are_not_square(kind):
    assert error(saved(Image.fromarray(GREY).resize((64, 48)), kind, dpi=(200, 100))) < 3
    assert error(saved(Image.fromarray(GREY).resize((32, 96)), kind, dpi=(100, 200))) < 3
    assert error(saved(GREY, kind, dpi=(300, 1))) < 3


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_a_fax_on_its_side(scale):
    squashed = np.rot90(np.asarray(Image.fromarray(GREY).resize((64, 48)))) * scale
    assert error(tiff(squashed, resolution=(100, 200), extratags=[(274, "H", 1, 6)])) < 3


def test_feret_s_compressed_files():
    assert error(bz2.compress(saved(RGB, "PPM")), RGB) == 0
    assert error(bz2.compress(saved(GREY, "TIFF"))) == 0


def test_heic_is_turned_once():
    exif = Image.Exif()
    exif[274] = 6
    assert error(heic(RGB), RGB) < 4
    assert error(heic(np.rot90(RGB).copy(), exif=exif.tobytes()), RGB) < 4


@pytest.mark.parametrize("dpi", [72, 150, 300])
def test_a_scan_in_a_pdf_keeps_its_pixels(dpi):
    later = [Image.new("L", (10, 10))]
    assert error(saved(GREY, "PDF", resolution=dpi, save_all=True, append_images=later)) < 2


def test_a_pdf_page_is_turned_as_a_viewer_shows_it():
    document, file = pypdfium2.PdfDocument(saved(np.rot90(GREY), "PDF")), io.BytesIO()
    document[0].set_rotation(90)
    document.save(file)
    assert error(file.getvalue()) < 2


def test_a_pdf_with_no_scan_is_drawn_at_300_dpi_up_to_a_limit():
    for points, pixels in [(72, 300), (14_000, 6325)]:
        document, file = pypdfium2.PdfDocument.new(), io.BytesIO()
        document.new_page(points, points)
        document.save(file)
        assert Picture(file.getvalue()).size == (pixels, pixels)


FILES = [
    tiff(DEEP_RGB, "rgb", planar=True, compression="lzw"),
    imagecodecs.png_encode(DEEP),
    bz2.compress(saved(RGB, "PPM")),
    saved(GREY, "PDF"),
    heic(RGB),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("data", FILES, ids=["tif", "png", "bz2", "pdf", "heic"])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.7])
def test_truncated_files_are_refused(data, share):
    with pytest.raises(ImageError, match="damaged"):
        Picture(data[: int(len(data) * share)]).pixels()


@pytest.mark.filterwarnings("ignore::UserWarning")
@limits(max_examples=150)
@given(st.sampled_from(FILES), st.integers(0, 400), st.integers(0, 255))
def test_a_damaged_header_gives_a_picture_or_a_message(data, place, value):
    try:
        pixels, _ = Picture(data[:place] + bytes([value]) + data[place + 1 :]).pixels()
    except ImageError as problem:
        assert str(problem).endswith(".")
    else:
        assert pixels.dtype == np.uint8


def test_the_files_that_were_once_misread(shared):
    plain = np.asarray(Image.open(shared / "faults/plain.png"))
    for path in (shared / "faults").iterdir():
        if path.stem == "transparent-16":
            paper = np.asarray(Image.open(path)) == 1
            assert error(path.read_bytes(), np.where(paper, 255, plain)) == 0
        elif path.suffix in (".tif", ".png", ".pdf", ".heic"):
            assert error(path.read_bytes(), plain) < 4, path.name


@pytest.mark.parametrize(
    "image",
    [
        *(GREY, GREY[..., None], GREY / 255, GREY.astype(int), GREY.astype(np.float32), DEEP),
        *(np.dstack([GREY] * 3), np.dstack([0 * RGB, ~GREY]), np.asfortranarray(GREY)),
        *(Image.fromarray(GREY), Image.fromarray(GREY).convert("P")),
        *(saved(GREY, "PNG"), bytearray(saved(GREY, "PNG")), io.BytesIO(saved(GREY, "PNG"))),
    ],
    ids=lambda image: type(image).__name__,
)
def test_images_in_memory(image):
    [ref], again = as_refs(image), as_refs([image, "a.png"])
    assert again == [ref, ImageRef("a.png")]
    assert error(read_image(pickle.loads(pickle.dumps(replace(ref, face=2))))) == 0


def test_images_in_memory_are_told_apart_and_left_as_they_were():
    exif = Image.Exif()
    exif[274] = 6
    image = Image.open(io.BytesIO(saved(np.rot90(GREY), "PNG", exif=exif)))
    assert error(read_image(ImageRef(image))) == 0
    assert image.size == (96, 64)
    assert ImageRef(image) != ImageRef(ImageOps.invert(image))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((3, 40, 40)), r"shape \(3, 40, 40\)"),
        (np.zeros((0, 4)), "shape"),
        (io.StringIO("a"), '"rb"'),
        (None, "not NoneType"),
    ],
)
def test_what_is_no_image(image, message):
    with pytest.raises(InputError, match=message):
        as_refs(image)
