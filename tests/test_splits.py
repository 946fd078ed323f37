from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osrflow.data.class_sets import class_set
from osrflow.data.dataset import Dataset, Part
from osrflow.data.digit_sources import source_digits
from osrflow.data.split import Split
from osrflow.data.splits import open_set
from osrflow.errors import UserError
from osrflow.stages.check import check_disjoint

seeds = st.integers(0, 2**32 - 1)


def uneven_dataset(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    images = np.random.default_rng(0).integers(256, size=(len(labels), 2, 2, 3), dtype=np.uint8)
    parts = {Part.TRAIN: (images, labels), Part.TEST: (images[::2] // 2, labels[::2])}
    return Dataset.from_parts([f"class {label}" for label in range(len(sizes))], parts)


def draw(dataset, unknown, seed=0, validation=0.1):
    settings = {"unknown": unknown, "seed": seed, "validation": validation}
    return Split.of(dataset, open_set.draw(dataset, settings))


@given(st.integers(3, 9), st.data())
def test_seeds_go_through_every_set_of_classes_before_any_repeats(total, data):
    size = data.draw(st.integers(1, total - 1))
    every = list(combinations(range(total), size))
    first = data.draw(st.lists(st.sampled_from(every), unique=True, max_size=4))
    drawn = [tuple(class_set(total, size, seed, first)) for seed in range(comb(total, size))]
    assert drawn[: len(first)] == first
    assert sorted(drawn) == every


@given(seeds)
def test_neighbouring_seeds_of_a_large_benchmark_share_about_half_their_classes(seed):
    first, second = (set(class_set(200, 100, seed + step)) for step in (0, 1))
    assert len(first) == len(second) == 100
    assert 30 < len(first & second) < 70


@given(st.lists(st.integers(4, 60), min_size=3, max_size=8), seeds, st.floats(0.05, 0.5))
def test_a_split_is_disjoint_stratified_and_true_to_its_labels(sizes, seed, share):
    dataset = uneven_dataset(sizes)
    split = draw(dataset, class_set(len(sizes), 1, seed), seed, share)
    train, val, known, unknown = split.subsets.values()
    everything = np.concatenate([subset.indices for subset in split.subsets.values()])
    assert len(set(everything)) == len(everything)
    assert set(dataset.parts[np.r_[train.indices, val.indices]]) == {Part.TRAIN}
    assert set(np.r_[known.indices, unknown.indices]) == set(
        np.flatnonzero(dataset.parts == Part.TEST)
    )
    assert train.classes == val.classes == known.classes
    assert sorted(known.classes + unknown.classes) == dataset.classes
    for subset in split.subsets.values():
        assert [subset.classes[k] for k in subset.labels] == [
            dataset.classes[k] for k in dataset.labels[subset.indices]
        ]
    for label, name in enumerate(train.classes):
        size, held = sizes[dataset.classes.index(name)], (val.labels == label).sum()
        assert held == max(1, round(share * size)) == size - (train.labels == label).sum()
    pixels = dataset.images[train.indices] / 255
    np.testing.assert_allclose(
        [split.mean, split.std], [pixels.mean((0, 1, 2)), pixels.std((0, 1, 2))]
    )


def test_a_seed_fixes_the_validation_images(digits):
    first, again, other = (
        draw(digits, [0], seed).subsets["val"].indices.tolist() for seed in (1, 1, 2)
    )
    assert first == again != other


def test_unknown_classes_may_be_named():
    dataset = uneven_dataset([9, 9, 9])
    assert draw(dataset, ["class 1"]).subsets["unknown"].classes == ["class 1"]
    with pytest.raises(UserError, match=r"no class 'clas 2'\. Did you mean 'class 2'"):
        draw(dataset, ["clas 2"])


def test_a_class_too_small_to_split_is_named():
    with pytest.raises(UserError, match="class 'class 1' has 1 training images"):
        draw(uneven_dataset([9, 1, 9]), [0])


def test_a_second_data_set_may_not_share_a_class_name():
    with pytest.raises(UserError, match="shares the classes class 0, class 1"):
        check_disjoint(uneven_dataset([3, 3]), uneven_dataset([3, 3, 3]))


def test_no_source_digit_is_in_two_parts_of_the_pairs(digit_pairs):
    halves, digits, source_parts = source_digits(8)
    source = {half.tobytes(): position for position, half in enumerate(halves)}
    assert len(source) == 1797
    used = np.array(
        [
            [source[half.tobytes()] for half in np.split(image, 2, axis=1)]
            for image in digit_pairs.images
        ]
    )
    np.testing.assert_array_equal(digits[used] @ [10, 1], digit_pairs.labels)
    np.testing.assert_array_equal(source_parts[used], np.c_[digit_pairs.parts, digit_pairs.parts])
    assert {len(set(used[digit_pairs.labels == label].ravel())) for label in range(100)} == {160}
