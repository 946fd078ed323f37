from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp, kstest
from torch.nn.functional import cross_entropy, kl_div, one_hot
from torchvision.transforms import v2

from osrflow.metrics.weights import weight_summary
from osrflow.models.store import save_model
from osrflow.training.regularizers.cutmix import CutMix
from osrflow.training.regularizers.label_smoothing import LabelSmoothing
from osrflow.training.regularizers.mixup import Mixup
from runs import method_for

LABELS = torch.tensor([0, 1, 2, 1])
TARGETS = one_hot(LABELS).float()


@pytest.fixture
def images():
    return torch.rand(4, 3, 32, 32, generator=torch.manual_seed(0))


def draws(regularizer, steps):
    return torch.from_numpy(regularizer.draw(np.random.RandomState(0), steps)).float()


def test_label_smoothing_is_equation_4_and_torchs():
    logits = torch.randn(4, 3, generator=torch.manual_seed(0))
    _, smoothed = LabelSmoothing(0.1).apply(None, TARGETS, None)
    assert smoothed[0].tolist() == pytest.approx([0.9 + 0.1 / 3, 0.1 / 3, 0.1 / 3])
    divergence = kl_div(logits.log_softmax(1), torch.full((4, 3), 1 / 3), reduction="batchmean")
    loss = cross_entropy(logits, smoothed)
    torch.testing.assert_close(
        loss, 0.9 * cross_entropy(logits, LABELS) + 0.1 * (divergence + np.log(3))
    )
    torch.testing.assert_close(loss, cross_entropy(logits, LABELS, label_smoothing=0.1))


def test_mixup_equals_torchvisions_for_the_same_share(images):
    expected = v2.MixUp(num_classes=3)(images, LABELS)
    torch.testing.assert_close(Mixup(1).apply(images, TARGETS, 1 - expected[1][0, :1]), expected)


def test_mixup_draws_one_uniform_share_a_batch():
    shares = draws(Mixup(1), 5000)
    assert shares.shape == (5000, 1)
    assert kstest(shares[:, 0], "uniform").pvalue > 0.001


def test_cutmix_weighs_the_label_by_the_box_after_clipping(images):
    # A 16 px box centred on row 4 loses four rows.
    mixed, targets = CutMix(1).apply(images, TARGETS, torch.tensor([0.25, 4 / 32, 0.5]))
    expected = images.clone()
    expected[:, :, :12, 8:24] = images.roll(1, 0)[:, :, :12, 8:24]
    assert torch.equal(mixed, expected)
    assert targets[1].tolist() == [12 * 16 / 1024, 1 - 12 * 16 / 1024, 0]


def test_cutmix_shares_are_distributed_as_torchvisions(images):
    theirs = v2.CutMix(num_classes=3)
    expected = [float(theirs(images, LABELS)[1][0, 0]) for _ in range(3000)]
    ours = [
        float(CutMix(1).apply(images, TARGETS, draw)[1][0, 0]) for draw in draws(CutMix(1), 3000)
    ]
    assert ks_2samp(ours, expected).pvalue > 0.001


def test_stacked_targets_are_the_smoothed_shares_of_the_pixels(digits):
    method = method_for(digits, "cm_l2_ls", mixup=True)
    coloured_by_class = torch.eye(3)[LABELS][:, :, None, None].expand(-1, -1, 16, 16)
    for batch in method.batches(0):
        mixed, targets = method.regularize(coloured_by_class, LABELS, 3, batch)
        torch.testing.assert_close(targets, 0.9 * mixed.mean(dim=(2, 3)) + 0.1 / 3)
    assert not torch.equal(mixed, coloured_by_class)


def test_an_l2_step_is_equation_2_on_every_weight_and_no_bias(digits):
    plain, decayed = (method_for(digits, variant, l2_constant=1100) for variant in ("base", "l2"))
    for method in (plain, decayed):
        for name, parameter in method.network.named_parameters():
            parameter.data += 0.1 * name.endswith("bias")
        start = deepcopy(method.network.state_dict())
        method.step(next(method.batches(0)))
    shrinkage = 0.05 * 1100 / sum(parameter.numel() for parameter in plain.network.parameters())
    for name, parameter in plain.network.named_parameters():
        expected = parameter - (0 if name.endswith("bias") else shrinkage * start[name])
        torch.testing.assert_close(decayed.network.get_parameter(name), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize(("width", "decay"), [(64, 9.8e-5), (16, 1.57e-3)])
def test_the_weight_decay_is_1100_over_the_parameter_count(digits, width, decay):
    method = method_for(digits, "l2", width=width, l2_constant=1100)
    decays = [group["weight_decay"] for group in method.updaters[0].optimizer.param_groups]
    assert decays == pytest.approx([decay, 0], rel=0.005)


def test_with_adam_the_decay_is_a_penalty_in_the_loss(digits):
    method = method_for(digits, "l2", optimizer="adam", learning_rate=1e-3)
    weight = method.network.head.weight
    weight.data += 0.1 * weight.sign()
    before = weight.detach().clone()
    method.updaters[0].minimise(0 * weight.sum())
    # Adam's first step on a penalty's gradient has the full length. AdamW's would be tiny.
    torch.testing.assert_close(weight, before - 1e-3 * before.sign(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("norm_scales", [True, False])
def test_ssw_covers_what_l2_decays_also_in_a_run_without_l2(digits, tmp_path, norm_scales):
    base, l2 = (method_for(digits, name, decay_norm_scales=norm_scales) for name in ("base", "l2"))
    save_model(base.network, base.settings, base.run.inputs, tmp_path)
    decayed = l2.updaters[0].optimizer.param_groups[0]["params"]
    assert any(weight.ndim == 1 for weight in decayed) == norm_scales
    assert weight_summary(tmp_path, norm_scales)[0] == pytest.approx(
        sum(weight.square().sum().item() for weight in decayed)
    )


def test_ssw_sums_the_squares_of_all_parameters_but_biases(digits, tmp_path):
    method = method_for(digits, "base")
    biases = 6 + sum(
        m.num_features for m in method.network.modules() if isinstance(m, torch.nn.BatchNorm2d)
    )
    for parameter in method.network.parameters():
        parameter.data.fill_(-0.5)
    save_model(method.network, method.settings, method.run.inputs, tmp_path)
    ssw, parameters = weight_summary(tmp_path, norm_scales=True)
    assert ssw == 0.25 * (parameters - biases)
