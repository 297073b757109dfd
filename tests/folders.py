"""What a command left on the disk."""


def contents(folder):
    """The bytes of every file below a folder, by path."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
