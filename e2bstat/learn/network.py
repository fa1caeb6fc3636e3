"""The log-base-weight network."""

import torch

from e2bstat.learn.settings import SETTINGS


class _Linear(torch.nn.Linear):
    """torch's layer and its starting values, drawn from `generator` and not from the global one."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__(inputs, outputs, dtype=torch.float64)
        for parameter in (self.weight, self.bias):
            torch.nn.init.uniform_(parameter, -(inputs**-0.5), inputs**-0.5, generator)

    def reset_parameters(self) -> None:
        """Do nothing, since torch's constructor calls this to draw from the global generator."""

    def by_column(self, inputs: torch.Tensor) -> torch.Tensor:
        """Map (inputs, n) to (outputs, n). For so narrow a layer, this layout is several times faster."""
        return torch.addmm(self.bias[:, None], self.weight, inputs)


class Network(torch.nn.Module):
    """Two hidden layers beside a linear path. It starts at zero, which is plain entropy balancing."""

    def __init__(self, features: int, generator: torch.Generator) -> None:
        super().__init__()
        self.first = _Linear(features, SETTINGS.hidden_units, generator)
        self.second = _Linear(SETTINGS.hidden_units, SETTINGS.hidden_units, generator)
        self.last = torch.nn.Parameter(torch.zeros(SETTINGS.hidden_units, dtype=torch.float64))
        self.direct = torch.nn.Parameter(torch.zeros(features, dtype=torch.float64))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        hidden = _tanh(self.second.by_column(_tanh(self.first.by_column(features.T))))
        output = torch.addmv(features @ self.direct, hidden.T, self.last)
        return SETTINGS.bound * torch.tanh(output / SETTINGS.bound)


def _tanh(values: torch.Tensor) -> torch.Tensor:
    """tanh as 2 sigmoid(2x) − 1, which is several times faster than torch's. It overwrites `values`."""
    return (2 * values.mul_(2).sigmoid_()).sub_(1)
