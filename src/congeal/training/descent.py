"""Maximise the mutual information between drawings of one character."""

from collections.abc import Callable, Iterable, Iterator

import torch

from congeal.arrays import Array
from congeal.training.network import Network

_TEMPERATURE = 0.07
_WARM_UP_STEPS = 40
_MOMENTUM = 0.9


def descend(
    network: Network,
    next_batch: Callable[[], tuple[Array, Array]],
    progress: Callable[[int], float],
    rate: float,
) -> Iterator[float]:
    """Train in place, on a GPU where there is one, and yield the loss of each step.

    Parameters
    ----------
    next_batch : returns glyphs (n, 32, 32) float32 and their classes (n,).
    progress : given the steps done, says how much of the run is over. It ends at 1.
    rate : the first steps' change in each layer, relative to its weights. It falls linearly to 0.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last).train()
    filters = [weights for weights in network.parameters() if weights.ndim > 1]
    gains = [weights for weights in network.parameters() if weights.ndim == 1]
    muon, adam = _Muon(filters), torch.optim.Adam(gains, betas=(_MOMENTUM, 0.99), fused=True)
    is_half = _has_bfloat16(device)
    step = 0
    while (done := progress(step)) < 1:
        step += 1
        glyphs, classes = (torch.from_numpy(array).to(device) for array in next_batch())
        with torch.autocast(device.type, torch.bfloat16, enabled=is_half):
            features = network(glyphs)
        loss = contrastive_loss(features, classes)
        network.zero_grad()
        loss.backward()
        current = rate * min(step / _WARM_UP_STEPS, 1 - done)
        muon.step(current, torch.bfloat16 if is_half else torch.float32)
        adam.param_groups[0]["lr"] = 0.3 * current
        adam.step()
        yield loss.item()


def contrastive_loss(features: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    """InfoNCE for unit rows (n, d) and their classes (n,).

    Each drawing must pick another of its class from among all the drawings of other classes.
    The log of the number of choices, less this loss, is a lower bound on the mutual information.
    """
    same = classes[:, None] == classes
    scores = features @ features.T / _TEMPERATURE
    rivals = scores.masked_fill(same, -torch.inf).logsumexp(dim=1, keepdim=True)
    itself = torch.eye(len(classes), dtype=torch.bool, device=features.device)
    return torch.nn.functional.softplus((rivals - scores)[same & ~itself]).mean()


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware does bfloat16 itself; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


class _Muon:
    """Momentum whose steps are made orthogonal (Jordan and others, 2024).

    Each layer keeps its norm, which batch normalisation ignores anyway. That takes the place of
    weight decay, and makes the rate a relative change.
    """

    def __init__(self, filters: Iterable[torch.Tensor]) -> None:
        self._layers = [
            (weights, torch.zeros_like(weights), weights.detach().norm()) for weights in filters
        ]

    @torch.no_grad()
    def step(self, rate: float, precision: torch.dtype) -> None:
        for weights, momentum, norm in self._layers:
            momentum.lerp_(weights.grad, 1 - _MOMENTUM)
            ahead = weights.grad.lerp_(momentum, _MOMENTUM).movedim(1, -1)
            change = _orthogonal(ahead.flatten(1).to(precision)).float()
            change *= rate * norm / (change.norm() + 1e-12)
            weights.sub_(change.view(ahead.shape).movedim(-1, 1))
            weights.mul_(norm / weights.norm())


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """Push every singular value towards 1, by Newton-Schulz steps."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):  # The coefficients are Muon's, chosen for speed rather than convergence.
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
