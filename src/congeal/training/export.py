"""Write a network as an 8-bit ONNX file, and read one back for further training."""

import copy
import io
import logging
import tempfile
import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.training.network import Network


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, glyphs: Array) -> None:
        self._batches = ({"glyphs": glyphs[i : i + 64]} for i in range(0, len(glyphs), 64))

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def to_onnx(network: Network, glyphs: Array) -> bytes:
    """The network in 8 bits, with ranges measured on typical `glyphs` (n, 32, 32).

    The ranges are then fixed, so a glyph's features never depend on its batch. Weights use only
    7 bits, since CPUs without VNNI overflow on 8.
    """
    folded = copy.deepcopy(network).cpu().fold().to(memory_format=torch.contiguous_format)
    exact = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # The newer exporter needs another package.
        torch.onnx.export(
            folded,
            (torch.from_numpy(glyphs[:2]),),
            exact,
            input_names=["glyphs"],
            output_names=["features"],
            dynamic_axes={"glyphs": {0: "n"}, "features": {0: "n"}},
            opset_version=17,
            dynamo=False,
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "network.onnx"
        logging.disable(logging.WARNING)  # It advises a step that only unfolded networks need.
        try:
            quantization.quantize_static(
                onnx.load_from_string(exact.getvalue()),
                path,
                _Calibration(glyphs),
                op_types_to_quantize=["Conv", "Gemm", "Add", "Relu"],
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()


def from_onnx(contents: bytes, glyphs: Array) -> Network:
    """The network that `to_onnx` wrote, ready to train on batches like `glyphs` (n, 32, 32)."""
    tensors = onnx.load_from_string(contents).graph.initializer
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    try:
        weights = {}
        for name in Network().fold().state_dict():
            scale = stored[f"{name}_quantized_scale" if name.endswith("bias") else f"{name}_scale"]
            weights[name] = torch.tensor((stored[f"{name}_quantized"].T * scale).T).float()
        return Network.unfolded(weights, torch.from_numpy(glyphs))
    except (KeyError, RuntimeError, ValueError):
        raise InputError("Only a network made by `congeal train` can be trained further.") from None
