"""The learned feature map: a small convolutional network, run by ONNX Runtime."""

import os
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.operators.normalising_kernels import SIZE

MAX_NETWORK_BYTES = 256 << 20
_BATCH = 32  # Small enough for every layer's activations to stay in the cache.


class LearnedFeatures:
    """Describes a glyph so that two drawings of one symbol agree, whatever the hand or the pen.

    Parameters
    ----------
    path : an ONNX file from `congeal train`, or None for the network that congeal ships.
        The file is read at once and kept, so a saved model does not need it.

    Examples
    --------
    >>> from congeal.operators import LearnedFeatures, normalise
    >>> from congeal.sample import load_digits
    >>> LearnedFeatures().transform(normalise(load_digits()[0][:5]).images).shape
    (5, 192)
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._network: bytes | None = None
        if path is not None:
            with Path(path).open("rb") as file:
                self._network = file.read(MAX_NETWORK_BYTES + 1)
            _check(self._network, str(path))

    @classmethod
    def from_bytes(cls, network: bytes) -> "LearnedFeatures":
        """The feature map whose ONNX file has these contents."""
        _check(network, "The data")
        features = cls()
        features._network = network
        return features

    @property
    def network(self) -> bytes:
        """The contents of the network's ONNX file."""
        return _shipped_network() if self._network is None else self._network

    def transform(self, glyphs: Array) -> Array:
        """Map normalised glyphs (n, 32, 32) to float32 rows of unit length, on one thread.

        A glyph's row does not depend on the other glyphs.
        """
        glyphs = np.ascontiguousarray(glyphs, np.float32)
        if glyphs.shape[1:] != (SIZE, SIZE):
            raise InputError(
                f"Expected glyphs of shape (n, {SIZE}, {SIZE}), as from normalise(images).images; "
                f"got {glyphs.shape}."
            )
        session = _session(self.network)
        batches = np.split(glyphs, range(_BATCH, len(glyphs), _BATCH))
        return np.concatenate([session.run(None, {"glyphs": batch})[0] for batch in batches])

    def __repr__(self) -> str:
        own = "" if self._network is None else f"<a network of {len(self._network):,} bytes>"
        return f"LearnedFeatures({own})"

    def __getstate__(self) -> dict[str, Any]:
        own = self._network
        return {"network": None if own is None else np.frombuffer(own, np.uint8)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._network = None if state["network"] is None else state["network"].tobytes()
        if self._network is not None:
            _check(self._network, "the stored network")


@lru_cache(maxsize=1)
def _shipped_network() -> bytes:
    return files("congeal.operators").joinpath("learned.onnx").read_bytes()


@lru_cache(maxsize=4)
def _session(network: bytes) -> Any:
    """A session with no threads of its own, so that it survives a fork."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures are raised; they need not be printed too.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])


def _check(network: bytes, name: str) -> None:
    if len(network) > MAX_NETWORK_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_NETWORK_BYTES >> 20} MB for a network.")
    try:
        rows = _session(network).run(None, {"glyphs": np.zeros((3, SIZE, SIZE), np.float32)})[0]
        is_network = rows.ndim == 2 and len(rows) == 3 and rows.dtype == np.float32
    except Exception:  # ONNX Runtime's errors have no common base.
        is_network = False
    if not is_network:
        raise InputError(f"{name} is not a network made by `congeal train`, or it is damaged.")
