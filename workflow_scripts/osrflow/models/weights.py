"""Which parameters count as weights: those that L2 decays and that SSW sums."""

from torch import nn


def weights(network: nn.Module, norm_scales: bool) -> dict[str, nn.Parameter]:
    return {
        name: parameter
        for name, parameter in network.named_parameters()
        if not name.endswith("bias") and (norm_scales or parameter.ndim > 1)
    }
