import numpy as np
import pytest
import torch
from scipy.stats import chisquare, kstest, uniform
from torchvision.transforms.v2 import functional

from osrflow.models.encoder import Inputs
from osrflow.training.augmentation import Augmentation

MEAN = [0.2, 0.5, 0.7]


def augmentation(side=32, flip=True, pad=0.125, jitter=0.2):
    settings = {"flip": flip, "pad": pad, "jitter": jitter}
    return Augmentation(settings, Inputs([], side, MEAN, [1, 1, 1]), torch.device("cpu"))


def random_images(count, side):
    return torch.randint(
        256, (count, side, side, 3), dtype=torch.uint8, generator=torch.manual_seed(0)
    )


def test_each_image_equals_torchvisions_under_its_own_draws():
    augment, images = augmentation(), random_images(40, 32)
    draws = augment.draw(np.random.RandomState(0), (40,))
    batch = augment(images, torch.from_numpy(draws))
    assert batch.is_contiguous(memory_format=torch.channels_last)
    for image, ours, draw in zip(images, batch, draws.tolist(), strict=True):
        flipped, row, column, brightness, contrast, saturation = draw
        image = image.permute(2, 0, 1) / 255
        image = functional.horizontal_flip(image) if flipped else image
        image = functional.crop(
            functional.pad(image, 4, fill=MEAN), 4 + int(row), 4 + int(column), 32, 32
        )
        image = functional.adjust_contrast(
            functional.adjust_brightness(image, brightness), contrast
        )
        torch.testing.assert_close(ours, functional.adjust_saturation(image, saturation))


@pytest.mark.parametrize(("side", "pad"), [(32, 4), (64, 8)])
def test_the_draws_are_uniform_and_independent(side, pad):
    draws = augmentation(side).draw(np.random.RandomState(0), (100, 200)).reshape(-1, 6)
    outcomes, counts = np.unique(draws[:, :3], axis=0, return_counts=True)
    assert len(outcomes) == 2 * (2 * pad + 1) ** 2
    assert np.abs(outcomes).max() == pad
    assert chisquare(counts).pvalue > 0.001
    for factors in draws[:, 3:].T:
        assert kstest(factors, uniform(0.8, 0.4).cdf).pvalue > 0.001
    np.testing.assert_allclose(np.corrcoef(draws.T), np.eye(6), atol=0.03)


def test_with_everything_off_images_are_unchanged():
    augment, images = augmentation(flip=False, pad=0, jitter=0), random_images(8, 32)
    draws = torch.from_numpy(augment.draw(np.random.RandomState(0), (8,)))
    assert torch.equal(augment(images, draws), images.permute(0, 3, 1, 2) / 255)
