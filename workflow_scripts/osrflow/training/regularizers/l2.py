"""L2 regularization (Rabin et al. 2024, Eq. 1 and 2): w ← (1 − η·decay)·w − η·∂L/∂w.

Unless the decay is given, it is a constant over the network's parameter count (their §4.3).
"""

from dataclasses import dataclass

from torch import nn

from osrflow.files import Settings
from osrflow.training.regularizer import ParameterGroups, Regularizer


@dataclass
class L2(Regularizer):
    norm_scales: bool
    weight_decay: float | None = None
    constant: float = 0

    def parameter_groups(self, network: nn.Module, groups: ParameterGroups) -> ParameterGroups:
        decay = self.weight_decay or self.constant / sum(p.numel() for p in network.parameters())
        decayed = {
            parameter
            for name, parameter in network.named_parameters()
            if not name.endswith("bias") and (self.norm_scales or parameter.ndim > 1)
        }
        return [
            group | {"params": chosen, "weight_decay": decay if decays else 0.0}
            for group in groups
            for decays in (True, False)
            if (chosen := [p for p in group["params"] if (p in decayed) == decays])
        ]


def build(settings: Settings) -> Regularizer:
    return L2(**settings)
