"""The folders that `congeal discover` writes, one for each label.

A folder is ours only while its name and every byte in it match the seal that we left in it. Any
other folder is the user's: it is never changed, and its name is the label of the images in it.
"""

import hashlib
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from congeal.files.corrections import as_png_files
from congeal.files.examples import is_placeholder, label_of
from congeal.images import ImageSet
from congeal.images.collection import WORKING_FILES, is_litter

GROUPS_FILE = "groups.csv"
_UNSAFE = re.compile(r'["*/:<>?\\|]|^\.|\.$|%(?=[0-9A-Fa-f]{2})')
_DEVICES = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?", re.IGNORECASE)
_OWN_FILES = re.compile(r".*\.(csv|html|json|txt)", re.IGNORECASE)
_SEAL = ".congeal-seal"
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")  # Looking at a folder may add these.


def placeholder(number: int, taken: set[str]) -> str:
    """The label of a group that has no name yet."""
    label = f"group-{number:03}"
    while label in taken:
        label += "b"
    return label


class GroupFolders:
    """The folders of one output directory.

    Attributes
    ----------
    kept : the labels of the folders that are left alone.
    kept_labels : the label of each image in those, by its key.
    """

    def __init__(self, root: Path, are_present: Callable[[set[str]], bool]) -> None:
        """`are_present(keys)` says whether this run has all those images.

        A named folder with images from other input is kept, since it could not be made again.
        """
        self._root = root
        self._ours: dict[str, set[str]] = {}
        self.kept: set[str] = set()
        self.kept_labels: dict[str, str] = {}
        for folder in sorted(root.iterdir()):
            if not folder.is_dir() or is_litter(folder.name):
                continue
            label, keys = label_of(folder.name), {file.stem for file in folder.rglob("*.png")}
            if _is_sealed(folder) and (is_placeholder(label) or are_present(keys)):
                self._ours[folder.name] = keys
            else:
                self.kept.add(label)
                self.kept_labels |= dict.fromkeys(keys, label)

    def update(self, wanted: Mapping[str, Mapping[str, int]], images: ImageSet) -> None:
        """Make our folders hold, for each label, the images at these rows, named by their keys.

        Folders are moved in and out whole, so an interruption leaves none that looks edited.
        """
        wanted = {label: rows for label, rows in wanted.items() if label not in self.kept}
        with tempfile.TemporaryDirectory(dir=self._root / WORKING_FILES) as staging:
            for name, keys in list(self._ours.items()):
                folder, label = self._root / name, label_of(name)
                if keys == set(wanted.get(label, ())):
                    del wanted[label]
                    continue
                if _is_sealed(folder):
                    folder.rename(Path(staging, name))
                elif folder.exists():  # Edited since we looked.
                    self.kept.add(label)
                    wanted.pop(label, None)
                del self._ours[name]
            for label, rows in wanted.items():
                self._add(label, rows, images, Path(staging, _SEAL))

    def _add(self, label: str, rows: Mapping[str, int], images: ImageSet, staged: Path) -> None:
        pictures = as_png_files(images.select(list(rows.values())))
        files = {f"{key}.png": data for key, data in zip(rows, pictures, strict=True)}
        name = self._free_name(label)
        staged.mkdir()
        for file, data in (files | {_SEAL: _seal(name, files)}).items():
            (staged / file).write_bytes(data)
        staged.rename(self._root / name)
        self._ours[name] = set(rows)

    def _free_name(self, label: str) -> str:
        """A name that stands for the label on any system, and that nothing here has yet."""
        name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label)
        if _DEVICES.fullmatch(name) or _OWN_FILES.fullmatch(name) or is_litter(name):
            name += "%00"
        while (self._root / name).exists():  # As for `A` beside `a`, where case is ignored.
            name += "%00"
        return name


def _is_sealed(folder: Path) -> bool:
    if folder.is_symlink() or not (folder / _SEAL).is_file():
        return False
    paths = [path for path in folder.iterdir() if path.name not in _SYSTEM_FILES]
    if not all(path.is_file() for path in paths):
        return False
    files = {path.name: path.read_bytes() for path in paths}
    return files.pop(_SEAL) == _seal(folder.name, files)


def _seal(name: str, files: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256(ascii(name).encode())
    for file in sorted(files):
        digest.update(ascii(file).encode() + files[file])
    return digest.hexdigest().encode()
