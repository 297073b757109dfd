"""The array type used in annotations. Docstrings give each array's shape and dtype."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
