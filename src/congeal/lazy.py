"""Package names that are imported on first use."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def exports(
    package: str, names_by_module: Mapping[str, Sequence[str]]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """The `__all__`, `__getattr__` and `__dir__` of a package whose modules hold these names."""
    module_by_name = {name: module for module, names in names_by_module.items() for name in names}
    public = sorted(module_by_name)

    def attribute(name: str) -> Any:
        if name in module_by_name:
            return getattr(import_module(f"{package}.{module_by_name[name]}"), name)
        if name in names_by_module:
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return public, attribute, lambda: public
