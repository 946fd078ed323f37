"""Images of more than 8 bits a channel get one range for the whole set."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from osrflow.data.pictures import Unreadable, decode
from osrflow.errors import UserError
from osrflow.models.store import read_description, save_model
from pictures import encoded, picture, read, write_files
from runs import method_for

PHOTOS = [np.asarray(picture(seed)).astype(np.uint16) for seed in range(8)]


def png_16(values):
    """Pillow writes no 16-bit colour."""
    height, width, bands = values.shape
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[bands], 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )


def tiff_48(values, order, compressed):
    data = values.astype(f"{order}u2").tobytes()
    data = zlib.compress(data) if compressed else data
    height, width, _ = values.shape
    tags = {256: width, 257: height, 258: 16, 259: 8 if compressed else 1, 262: 2, 273: 8}
    tags |= {277: 3, 278: height, 279: len(data)}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    fields = b"".join(struct.pack(f"{order}HHII", tag, 4, 1, value) for tag, value in tags.items())
    return head + data + struct.pack(f"{order}H", len(tags)) + fields + bytes(4)


def opaque(values):
    return np.dstack([values, np.full(values.shape[:2], 65535)])


def grey_tiff(values):
    return encoded(Image.fromarray(values[..., 0]), "TIFF")


def read_set(tmp_path, contents, more=()):
    members = {f"train/{n}/image.png": content for n, content in enumerate(contents)}
    return read(
        "images", write_files(tmp_path / "p", members | dict(more)), side=24, copies="exact"
    )


CAMERAS = {
    "12 bits of colour": (lambda values: png_16(values * 16), 3),
    "8 bits of colour, opaque": (lambda values: png_16(opaque(values)), 3),
    "grey, opaque": (lambda values: png_16(opaque(values[..., :1] * 4)), 1),
    "colour TIFF": (lambda values: tiff_48(values * 4, "<", False), 3),
    "compressed colour TIFF": (lambda values: tiff_48(values * 4, ">", True), 3),
    "thermal": (lambda values: grey_tiff(7400 + 2 * values), 1),
    "signed": (lambda values: grey_tiff(values.astype(np.int32) * 8 - 1000), 1),
    "degrees": (lambda values: grey_tiff(values.astype(np.float32) / 10 - 5), 1),
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_cameras_narrow_range_gives_the_picture_and_is_kept_for_new_images(tmp_path, camera):
    write, bands = CAMERAS[camera]
    dataset = read_set(tmp_path, map(write, PHOTOS))
    assert np.abs(dataset.images.astype(int) - np.stack(PHOTOS)[..., :bands]).mean() < 4
    new = decode(write(PHOTOS[3]), 24, **dataset.notes["decoding"])
    np.testing.assert_array_equal(new, dataset.images[3])


def test_a_model_stores_the_range_of_its_data(tmp_path, digits):
    decoding = {"levels": [7400, 7910]}
    method = method_for(replace(digits, notes={"decoding": decoding}), "base")
    save_model(method.network, method.run.settings, method.run.inputs, tmp_path)
    assert read_description(tmp_path)["inputs"]["decoding"] == decoding


def test_hot_pixels_a_white_frame_and_test_images_do_not_set_the_range(tmp_path):
    frames = [7400 + photo // 2 + 40 * number for number, photo in enumerate(PHOTOS)]
    for frame in frames:
        frame[0, 0], frame[5, 5] = 65535, 0
    frames.append(np.full_like(frames[0], 65535))
    tested = {f"test/{n}/hot.tif": grey_tiff(PHOTOS[n] * 4 + 7600) for n in range(3)}
    dataset = read_set(tmp_path, map(grey_tiff, frames), tested)
    black, white = dataset.notes["decoding"]["levels"]
    assert 7400 <= black < 7470 and 7750 < white < 7810
    assert (np.diff(dataset.images[dataset.parts == 0].mean(axis=(1, 2, 3))) > 0).all()


def test_images_that_fill_their_16_bits_keep_that_range(tmp_path):
    dataset = read_set(tmp_path, (png_16(photo * 257) for photo in PHOTOS))
    np.testing.assert_array_equal(dataset.images, PHOTOS)
    assert dataset.notes["decoding"] == {}


def test_a_dark_image_with_one_bright_spot_is_kept_among_full_ones(tmp_path):
    (dark := PHOTOS[7].copy())[3, 3] = 60_000
    dataset = read_set(tmp_path, [*(png_16(photo * 257) for photo in PHOTOS[:7]), png_16(dark)])
    assert np.count_nonzero(dataset.images[7]) == 3


def test_12_bits_among_16_are_refused(tmp_path):
    with pytest.raises(
        UserError, match=r"1 of the images .*\n.*/7/image.png: it would be almost black"
    ):
        read_set(tmp_path, [*(png_16(photo * 257) for photo in PHOTOS[:7]), png_16(PHOTOS[7] * 16)])


@pytest.mark.parametrize("camera", ["12 bits of colour", "thermal", "degrees"])
def test_a_narrow_range_is_refused_by_a_model_that_has_none(camera):
    with pytest.raises(Unreadable, match=r"almost black|almost blank|not between 0 and 1"):
        decode(CAMERAS[camera][0](PHOTOS[0]), 24)


ELSEWHERE = {
    "12 bits": grey_tiff(PHOTOS[0] * 16),
    "hotter, with a dead pixel": grey_tiff(np.pad(PHOTOS[0] + 30_000, [(0, 1), (0, 0), (0, 0)])),
    "floats": grey_tiff(PHOTOS[0].astype(np.float32) / 255),
    "colour": png_16(PHOTOS[0] * 16),
}


@pytest.mark.parametrize("other", ELSEWHERE)
def test_an_image_outside_the_training_range_is_refused_with_both_ranges(tmp_path, other):
    thermal, message = list(map(CAMERAS["thermal"][0], PHOTOS)), "it would be blank.* use 74"
    known = read_set(tmp_path, thermal)
    with pytest.raises(Unreadable, match=message):
        decode(ELSEWHERE[other], 24, **known.notes["decoding"])
    second = write_files(tmp_path / "second", {"new.tif": ELSEWHERE[other]})
    with pytest.raises(UserError, match=f"new.tif: {message}"):
        read("images", second, known=known, side=24, copies="exact")
    with pytest.raises(UserError, match=f"unknown/new.tif: {message}"):
        read_set(tmp_path, thermal, {"unknown/new.tif": ELSEWHERE[other]})


def test_floats_that_fill_one_shade_of_a_12_bit_range_are_refused():
    with pytest.raises(Unreadable, match="it would be blank"):
        decode(ELSEWHERE["floats"], 24, levels=[0, 4095])


def test_deep_colour_that_pillow_would_cut_to_bytes_is_refused():
    deep = [b"P6 24 24 65535\n" + (PHOTOS[0] * 16).astype(">u2").tobytes(), b"P3 1 1 4095 1 2 3"]
    for bare in (True, False):
        content = encoded(picture(0), "JPEG2000", no_jp2=bare)
        np.testing.assert_array_equal(decode(content, 24), PHOTOS[0])
        # Pillow writes no 16-bit colour, so only the three channels' depths are changed.
        deep.append(content.replace(b"\x07\x01\x01" * 3, b"\x0f\x01\x01" * 3))
    np.testing.assert_array_equal(decode(encoded(picture(0), "PPM"), 24), PHOTOS[0])
    for content in deep:
        with pytest.raises(Unreadable, match="more than 8 bits; save it as PNG"):
            decode(content, 24)


def test_a_stack_of_pages_is_refused_and_a_preview_is_not():
    def pages(second):
        return encoded(picture(0), "TIFF", save_all=True, append_images=[second])

    np.testing.assert_array_equal(decode(pages(picture(0, (8, 8))), 24), PHOTOS[0])
    with pytest.raises(Unreadable, match="several pages"):
        decode(pages(picture(1)), 24)


def test_a_thermal_videos_frames_get_one_range(tmp_path):
    frames = {f"clip/{n}.tif": CAMERAS["thermal"][0](photo) for n, photo in enumerate(PHOTOS)}
    folder = write_files(tmp_path / "p", frames | {"frames.csv": "video,first,last\nclip,1,8"})
    dataset = read("videos", folder, side=24)
    assert np.abs(dataset.images.astype(int) - np.stack(PHOTOS)[..., :1]).mean() < 4
    np.testing.assert_array_equal(
        decode(frames["clip/3.tif"], 24, **dataset.notes["decoding"]), dataset.images[3]
    )
