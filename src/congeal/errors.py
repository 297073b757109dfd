"""Errors that a user can put right. The command line prints them without a traceback."""

from collections.abc import Collection
from importlib import import_module
from numbers import Integral
from types import ModuleType


class InputError(ValueError):
    """An input cannot be used; the message names the cause."""


class MissingExtraError(ImportError):
    """A feature needs an optional extra that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra ({error}). "
            f"In a checkout of congeal, run: pip install '.[{extra}]'"
        ) from error


def check_count(name: str, value: object) -> None:
    """Refuse a parameter that is not a whole number from 1 up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number from 1 up; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a parameter value that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
