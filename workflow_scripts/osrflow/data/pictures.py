"""Turns an image file into the square of RGB bytes that a network sees."""

import io
from typing import IO

import numpy as np
from PIL import ExifTags, Image

MOST_PIXELS = 120_000_000
MOST_BYTES = 500_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "JPEG2000", "AVIF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Image.MAX_IMAGE_PIXELS = None  # MOST_PIXELS applies, with a message of ours


class Unreadable(Exception):
    """The message says why, in a few words."""


def read_limited(file: IO[bytes]) -> bytes:
    chunks: list[bytes] = []
    while chunk := file.read(2**20):
        if len(chunks) * 2**20 > MOST_BYTES:
            raise Unreadable(f"larger than {MOST_BYTES // 10**6} MB")
        chunks.append(chunk)
    return b"".join(chunks)


def _as_rgb(image: Image.Image) -> Image.Image:
    # Pillow would clip these at 255 in place of scaling them.
    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image)
        white = 1 if image.mode == "F" else 65535
        if not (levels.min() >= 0 and levels.max() <= white):
            raise Unreadable(f"its values are not between 0 and {white}")
        if white > 1 and 0 < levels.max() < 2**12:
            raise Unreadable(
                f"it would be almost black, with no value above {levels.max()} of {white}; "
                f"rescale it"
            )
        image = Image.fromarray(np.rint(levels * np.float32(255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def to_square(image: Image.Image, side: int) -> np.ndarray:
    """The whole picture is squeezed into the square, since the object may be anywhere in it."""
    return np.asarray(_as_rgb(image).resize((side, side), Image.Resampling.BILINEAR))


def _formats(content: bytes) -> tuple[str, ...]:
    """EPS is left out, since Pillow would hand it to Ghostscript."""
    if content[4:8] != b"ftyp":
        return _FORMATS
    import pillow_heif  # only here, so that a stock GPU image can prepare all other files

    pillow_heif.register_heif_opener()
    return (*_FORMATS, "HEIF")


def decode(content: bytes, side: int, banner: int = 0) -> np.ndarray:
    """`banner` is a number of rows to cut from the bottom."""
    try:
        with Image.open(io.BytesIO(content), formats=_formats(content)) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Unreadable(
                    f"{image.width} × {image.height} is over the limit of "
                    f"{MOST_PIXELS // 10**6} million pixels"
                )
            if not banner:
                image.draft(None, (4 * side, 4 * side))  # a large JPEG decodes at a smaller size
            image.load()  # which turns a TIFF by itself
            # Not ImageOps.exif_transpose, which fails on an odd value in any other tag.
            turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
            upright = image.copy() if turn is None else image.transpose(turn)
        if banner:
            upright = upright.crop((0, 0, upright.width, upright.height - banner))
        return to_square(upright, side)
    except Image.UnidentifiedImageError:
        raise Unreadable("not an image in a known format" if content else "empty") from None
    except Exception as error:  # a damaged file can make a decoder raise anything
        raise Unreadable(str(error).partition("\n")[0]) from None
