"""What must hold of every Numba kernel, wherever it runs."""

import ast
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from numpy.testing import assert_array_equal

import congeal
from congeal.jit import kernel
from congeal.sample import load_digits

PACKAGE = Path(congeal.__file__).parent
DIGITS, TRUTH = load_digits()


def every_kernel():
    for path in sorted(PACKAGE.rglob("*.py")):
        imports = (
            node
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.ImportFrom)
        )
        if any(node.module in ("congeal.jit", "congeal.stereo.lanes") for node in imports):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            yield from (
                value
                for value in vars(import_module(name)).values()
                if isinstance(value, Dispatcher)
            )


def labelled(_=None):
    model = congeal.Recognizer(n_jobs=2).fit(DIGITS[:20], TRUTH[:20])
    return model.label(DIGITS[:400]).confidence


def test_kernels_are_serial_release_the_gil_and_see_nan():
    options = [one.targetoptions for one in every_kernel()]
    assert len(options) > 30
    for option in options:
        assert option["nogil"]
        assert not option.get("parallel")
        assert not option["fastmath"] & {"nnan", "ninf", "fast"}


def test_a_kernel_calls_only_code_of_its_own_file():
    """Numba would not notice an edit in another, and would run stale code."""
    for one in every_kernel():
        function = one.py_func
        is_watched = {function.__module__}
        if function.__qualname__ != function.__name__ or one.targetoptions.get("forceinline"):
            is_watched.add("congeal.stereo.lanes")  # Through the checksum in a kernel's name.
        for name in function.__code__.co_names:
            callee = function.__globals__.get(name)
            home = getattr(
                getattr(callee, "py_func", getattr(callee, "_defn", None)), "__module__", ""
            )
            assert not home.startswith("congeal") or home in is_watched, (function, name)


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)

    def double(values):
        return 2 * values[0]

    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(double)
    assert kernel(double)(np.array([21])) == 42


def test_two_threads_may_call_at_once():
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(labelled, range(2))), [labelled()] * 2)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_may_call():
    expected = labelled()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(labelled).get(timeout=120), expected)
