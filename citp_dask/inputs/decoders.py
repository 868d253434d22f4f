"""Which library opens which kind of image file.

Pillow opens most. It has no PDF or HEIC, and misreads deep, signed and planar samples without an
error. The other libraries are slow to import, so each waits for a file that needs it.
"""

import bz2
import io
import logging
import math
import threading

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, SAMPLEFORMAT

from citp_dask.errors import ImageError
from citp_dask.inputs.pixels import check_size, from_channels, from_samples, full_scale

_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "JPEG2000", "AVIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PDF_DPI, _PDF_PIXELS = 300, 40_000_000
_pdf_lock = threading.Lock()  # PDFium is not thread-safe
# It logs each damaged tag, and with no handler Python would print hundreds of lines.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_image(data: bytes) -> Image.Image:
    """Return a file's first page. Where Pillow opens it, the pixels are not yet decoded."""
    file = bz2.open(io.BytesIO(data)) if data.startswith(b"BZh") else io.BytesIO(data)  # noqa: SIM115
    try:
        image = Image.open(file, formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:
        if data.startswith(_TIFF_STARTS):
            return _open_tiff(file)
        if data[4:8] == b"ftyp":
            return _open_heif(data)
        if b"%PDF-" in data[:1024]:
            return _open_pdf(data)
        raise
    check_size(*image.size)
    if image.format == "TIFF" and not _is_plain_tiff(image):
        return _open_tiff(file)
    if image.format == "PNG" and not _is_plain_png(image, bits=data[24]):
        return _open_png(data, image)
    return image


def _is_plain_tiff(image: Image.Image) -> bool:
    tags = image.tag_v2  # type: ignore[attr-defined]
    planar = tags.get(PLANAR_CONFIGURATION, 1) != 1
    unsigned = set(tags.get(SAMPLEFORMAT, [1])) == {1}
    return max(tags.get(BITSPERSAMPLE, [1])) <= 8 and unsigned and not planar


def _is_plain_png(image: Image.Image, bits: int) -> bool:
    keyed = "transparency" in image.info and image.mode != "P"
    return bits == 8 or (bits < 8 and not keyed)


def _open_png(data: bytes, header: Image.Image) -> Image.Image:
    import imagecodecs

    image = from_channels(imagecodecs.png_decode(data))
    image.info = {key: value for key, value in header.info.items() if key != "transparency"}
    return image


def _open_tiff(file: io.BufferedIOBase) -> Image.Image:
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:  # type: ignore[arg-type]
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength * page.imagedepth)
        if page.samplesperpixel > 8:
            raise ImageError(f"it has {page.samplesperpixel} channels. Save it in grey or RGB.")
        # The axes are plane, depth, row, column and sample, and one of the outer two is of size 1.
        samples = np.concatenate(page.asarray(squeeze=False, maxworkers=1)[:, 0], axis=-1)
        model = tifffile.PHOTOMETRIC(page.photometric).name
        count = {"MINISWHITE": 1, "MINISBLACK": 1, "PALETTE": 1, "RGB": 3, "SEPARATED": 4}
        if model not in count:
            raise ImageError(f"its colours are stored as {model}. Save it in grey or RGB.")
        if page.bitspersample < 8 and model != "PALETTE":
            samples = samples.astype(np.uint8) * (255 // (2**page.bitspersample - 1))
        colour, alpha = samples[..., : count[model]], None
        if page.extrasamples and page.extrasamples[0] != tifffile.EXTRASAMPLE.UNSPECIFIED:
            alpha = samples[..., count[model]]
            if page.extrasamples[0] == tifffile.EXTRASAMPLE.ASSOCALPHA:
                opacity = np.maximum(alpha[..., None] / np.float32(full_scale(alpha)), 1e-6)
                colour = np.minimum(colour / opacity, full_scale(colour)).astype(colour.dtype)
        if model == "PALETTE":
            colour = np.asarray(page.colormap).T[colour[..., 0]]
        elif model == "MINISWHITE":
            colour = -colour if colour.dtype.kind == "f" else ~colour
        image = from_samples(colour, alpha, "CMYK" if model == "SEPARATED" else None)
        image.info["resolution"] = page.resolution
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
    return image


def _open_heif(data: bytes) -> Image.Image:
    import pillow_heif

    heif = pillow_heif.open_heif(io.BytesIO(data))
    check_size(*heif.size)
    return heif.to_pillow()


def _open_pdf(data: bytes) -> Image.Image:
    """Draw the first page: a scan at its own resolution, and anything else at 300 dpi."""
    import pypdfium2 as pdfium

    with _pdf_lock:
        try:
            document = pdfium.PdfDocument(data)
        except pdfium.PdfiumError as error:
            if error.err_code != pdfium.raw.FPDF_ERR_PASSWORD:
                raise
            raise ImageError("the PDF needs a password. Save a copy without one.") from error
        with document:
            page = document[0]
            area, scales = math.prod(page.get_size()), []
            for scan in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
                check_size(*scan.get_px_size())
                left, bottom, right, top = scan.get_bounds()
                # A small picture is more likely a logo than the drawing.
                if (covered := (right - left) * (top - bottom)) > area / 4:
                    scales.append(math.sqrt(math.prod(scan.get_px_size()) / covered))
            scale = min(max(scales, default=_PDF_DPI / 72), math.sqrt(_PDF_PIXELS / area))
            # Sizes are rounded up, and one pixel too many would blur a scan.
            return page.render(scale * (1 - 1e-5)).to_pil().copy()
