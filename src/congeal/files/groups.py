"""The folders that `congeal discover` writes, one for each label.

A folder is ours only while its name and every byte in it are as we wrote them. Any other folder is
the user's: it is never changed, and its name is the label of the images that it holds.
"""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from congeal.files.corrections import as_png_files
from congeal.files.examples import label_of
from congeal.files.output import write_text
from congeal.files.run import WORKING_FILES
from congeal.images import ImageSet
from congeal.images.collection import is_litter

GROUPS_FILE = "groups.csv"
_PLACEHOLDER = re.compile(r"group-[0-9]{3,}b*")
_UNSAFE = re.compile(r'["*/:<>?\\|]|^\.|\.$|%(?=[0-9A-Fa-f]{2})')
_DEVICES = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?", re.IGNORECASE)
_OWN_FILES = re.compile(r".*\.(csv|html|json|txt)", re.IGNORECASE)
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")  # Looking at a folder may add these.


def placeholder(number: int, taken: set[str]) -> str:
    """The label of a group that has no name yet."""
    label = f"group-{number:03}"
    while label in taken:
        label += "b"
    return label


def is_placeholder(label: str) -> bool:
    """Whether a label is that of a group with no name."""
    return bool(_PLACEHOLDER.fullmatch(label))


class GroupFolders:
    """The folders of one output directory.

    Attributes
    ----------
    kept : the labels of the user's folders.
    kept_labels : the label of each image in those, by its key.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._record = root, root / WORKING_FILES / "folders.json"
        try:
            self._digests = dict(json.loads(self._record.read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):  # Then every folder is the user's.
            self._digests = {}
        self._digests = {name: self._digests[name] for name in self._digests if self._is_ours(name)}
        theirs = [
            folder
            for folder in sorted(root.iterdir())
            if folder.is_dir() and not is_litter(folder.name) and folder.name not in self._digests
        ]
        self.kept = {label_of(folder.name) for folder in theirs}
        self.kept_labels = {
            file.stem: label_of(folder.name) for folder in theirs for file in folder.rglob("*.png")
        }

    def update(self, wanted: Mapping[str, Mapping[str, int]], images: ImageSet) -> None:
        """Make our folders hold, for each label, the images at these rows, named by their keys."""
        wanted = {label: rows for label, rows in wanted.items() if label not in self.kept}
        for name in list(self._digests):
            folder, label = self._root / name, label_of(name)
            if {file.stem for file in folder.glob("*.png")} == set(wanted.get(label, [""])):
                del wanted[label]
                continue
            if self._is_ours(name):
                shutil.rmtree(folder)
            elif folder.exists():
                wanted.pop(label, None)
            del self._digests[name]
        with tempfile.TemporaryDirectory(dir=self._record.parent) as staging:
            try:
                for label, rows in wanted.items():
                    self._add(label, rows, images, Path(staging, "folder"))
            finally:
                write_text(self._record, json.dumps(self._digests))

    def _add(self, label: str, rows: Mapping[str, int], images: ImageSet, staged: Path) -> None:
        """The folder is moved in whole, so that an interruption leaves none that looks edited."""
        pictures = as_png_files(images.select(list(rows.values())))
        files = {f"{key}.png": data for key, data in zip(rows, pictures, strict=True)}
        staged.mkdir()
        for file, data in files.items():
            (staged / file).write_bytes(data)
        name = self._free_name(label)
        self._digests[name] = _digest(files)
        staged.rename(self._root / name)

    def _is_ours(self, name: str) -> bool:
        folder = self._root / name
        if folder.name != name or folder.is_symlink() or not folder.is_dir():
            return False
        files = [file for file in folder.iterdir() if file.name not in _SYSTEM_FILES]
        if not all(file.is_file() for file in files):
            return False
        return _digest({file.name: file.read_bytes() for file in files}) == self._digests[name]

    def _free_name(self, label: str) -> str:
        """A name that stands for the label on any system, and that nothing here has yet."""
        name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label)
        if _DEVICES.fullmatch(name) or _OWN_FILES.fullmatch(name) or is_litter(name):
            name += "%00"
        while (self._root / name).exists():  # As for `A` beside `a`, where case is ignored.
            name += "%00"
        return name


def _digest(files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(ascii(name).encode() + files[name])
    return digest.hexdigest()
