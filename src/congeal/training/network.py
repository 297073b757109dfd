"""The network: a small residual one, from a 32 x 32 glyph to a unit vector."""

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

DIMENSIONS = 192


class _Layer(nn.Module):
    """A linear map and the batch normalisation after it."""

    def __init__(self, linear: nn.Module, norm: nn.Module) -> None:
        super().__init__()
        self.linear, self.norm = linear, norm

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.norm(self.linear(inputs))


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> _Layer:
    linear = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return _Layer(linear, nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = _convolution(channels, channels), _convolution(channels, channels)
        nn.init.constant_(self.second.norm.weight, 0.3)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return (inputs + self.second(self.first(inputs).relu_())).relu_()


class Network(nn.Sequential):
    """Maps glyphs (n, 32, 32) to unit rows (n, 192), in 22 million multiply-adds each."""

    def __init__(self) -> None:
        super().__init__(
            _convolution(1, 32, size=5, stride=2),
            nn.ReLU(inplace=True),
            _convolution(32, 64, stride=2),
            nn.ReLU(inplace=True),
            _Residual(64),
            _Residual(64),
            _convolution(64, 128, stride=2),
            nn.ReLU(inplace=True),
            _Residual(128),
            _Residual(128),
            nn.Flatten(),
            _Layer(nn.Linear(128 * 4 * 4, DIMENSIONS, bias=False), nn.BatchNorm1d(DIMENSIONS)),
        )
        # Every dimension keeps unit variance, so that none falls out of use.
        self[-1].norm.requires_grad_(False)

    def forward(self, glyphs: torch.Tensor) -> torch.Tensor:
        # With one channel, only these strides tell PyTorch to keep channels last, which is faster.
        inputs = glyphs.unsqueeze(3).permute(0, 3, 1, 2)
        return nn.functional.normalize(super().forward(inputs).float())

    def fold(self) -> "Network":
        """Merge each batch normalisation into the weights before it, in place."""
        self.eval()
        for layer in self._layers():
            fuse = fuse_linear_bn_eval if isinstance(layer.linear, nn.Linear) else fuse_conv_bn_eval
            layer.linear, layer.norm = fuse(layer.linear, layer.norm), nn.Identity()
        return self

    @classmethod
    @torch.no_grad()
    def unfolded(cls, weights: dict[str, torch.Tensor], glyphs: torch.Tensor) -> "Network":
        """A trainable network with the same outputs as the folded one that has these `weights`.

        Each batch normalisation is set so that it changes nothing on batches like `glyphs`.
        """
        folded, network = cls().fold(), cls()
        folded.load_state_dict(weights)
        outputs: list[torch.Tensor] = []
        for layer in folded._layers():
            layer.register_forward_hook(lambda _, __, output: outputs.append(output.clone()))
        folded(glyphs)
        for layer, source, output in zip(network._layers(), folded._layers(), outputs, strict=True):
            variance, mean = torch.var_mean(output.transpose(0, 1).flatten(1), dim=1)
            # Filters of one length all learn at one rate.
            lengths = source.linear.weight.flatten(1).norm(dim=1) + 1e-12
            layer.linear.weight.copy_(
                (source.linear.weight.movedim(0, -1) / lengths).movedim(-1, 0)
            )
            layer.norm.running_mean.copy_((mean - source.linear.bias) / lengths)
            layer.norm.running_var.copy_(variance / lengths**2)
            layer.norm.weight.copy_(lengths * (layer.norm.running_var + layer.norm.eps).sqrt())
            layer.norm.bias.copy_(mean)
        return network

    def _layers(self) -> list[_Layer]:
        return [layer for layer in self.modules() if isinstance(layer, _Layer)]
