"""Model files: a zip archive of a versioned JSON header and plain arrays.

An object is stored as its `__getstate__()` and rebuilt through `__setstate__`, where a class that
feeds kernels checks its arrays. Only classes in a package's `SAVED_TYPES` are ever built.
"""

import json
import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.output import replacing

FORMAT = "congeal model"
VERSION = 1
MAX_MODEL_BYTES = 4 << 30
MAX_HEADER_BYTES = 256 << 20
_HEADER = "header.json"
_PACKAGES = ("linear", "geometry", "operators", "alignment", "recognition")


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file, replacing any earlier one atomically.

    A model that holds a user's function or class is refused, since loading it would run code.
    """
    if hasattr(model, "fit"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
    arrays: list[Array] = []
    header = {"format": FORMAT, "version": VERSION, "model": _encode_object(model, arrays)}
    text = json.dumps(header)
    _check_size(len(text), sum(array.nbytes for array in arrays))
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for index, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator written by `save`. No code in the file is ever run."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = _read_header(archive)
                if "class" not in header["model"]:
                    raise ValueError("it holds no estimator")
                return _decode(header["model"], _Arrays(archive))
        except InputError as error:
            raise InputError(f"Cannot load {path}: {error}") from None
        except Exception as error:  # Damage can surface in zipfile, json, NumPy or a constructor.
            raise InputError(f"{path} is damaged or is not a congeal model: {error}") from error


def _read_header(archive: zipfile.ZipFile) -> dict[str, Any]:
    total = sum(member.file_size for member in archive.infolist())
    _check_size(archive.getinfo(_HEADER).file_size, total)
    header = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT:
        raise ValueError("its header names another format")
    if header["version"] > VERSION:
        raise InputError(
            f"it has format version {header['version']}, newer than version {VERSION}, which "
            "this release reads. Upgrade congeal."
        )
    return header


def _check_size(header_bytes: int, total_bytes: int) -> None:
    if header_bytes > MAX_HEADER_BYTES or total_bytes > MAX_MODEL_BYTES:
        raise InputError(
            f"the model is over the limit of {MAX_MODEL_BYTES >> 30} GB "
            f"({MAX_HEADER_BYTES >> 20} MB for its header)."
        )


def _saved_types(package: str) -> dict[str, type]:
    types = import_module(f"congeal.{package}").SAVED_TYPES if package in _PACKAGES else ()
    return {f"{package}.{kind.__name__}": kind for kind in types}


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype == object:
            return {"objects": _encode(value.ravel().tolist(), arrays), "shape": value.shape}
        arrays.append(np.asarray(value))
        return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if type(value) is tuple:
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    return _encode_object(value, arrays)


def _encode_object(value: Any, arrays: list[Array]) -> dict[str, Any]:
    package = type(value).__module__.removeprefix("congeal.").partition(".")[0]
    for name, kind in _saved_types(package).items():
        if type(value) is kind:
            return {"class": name, "state": _encode(value.__getstate__() or {}, arrays)}
    raise InputError(
        f"Cannot save {getattr(value, '__name__', type(value).__name__)}: a model file holds only "
        "congeal's own estimators and plain data, never a user's function or class."
    )


class _Arrays:
    """An archive's arrays. Each is read once at most, so the size limit bounds the memory."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._unread = set(archive.namelist())

    def take(self, index: int) -> Array:
        self._unread.remove(f"{index}.npy")
        with self._archive.open(f"{index}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # Reaching the end is also what makes zipfile verify the checksum.
                raise ValueError("an array is longer than its header says")
        return array


def _decode(value: Any, arrays: _Arrays) -> Any:
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"array": int(index)}:
            return arrays.take(index)
        case {"scalar": int(index)}:
            return arrays.take(index)[()]
        case {"objects": list(items), "shape": list(shape)}:
            return np.fromiter(_decode(items, arrays), object, len(items)).reshape(shape)
        case {"tuple": list(items)}:
            return tuple(_decode(items, arrays))
        case {"dict": dict(items)}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"class": str(name), "state": state}:
            return _build(name, _decode(state, arrays))
        case dict():
            raise ValueError("its header has an entry of an unknown kind")
    return value


def _build(name: str, state: dict[str, Any]) -> Any:
    kind = _saved_types(name.partition(".")[0]).get(name)
    if kind is None:
        raise ValueError(f"it holds an object of unknown kind {name!r}")
    model: Any = object.__new__(kind)
    if hasattr(model, "__setstate__"):
        model.__setstate__(state)
    else:
        vars(model).update(state)
    return model
