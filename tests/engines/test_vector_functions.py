"""The vector functions whose result no kernel hands on unchanged, each over its whole range."""

import numpy as np
import pytest

from kernelcore._runtime.native import core
from oracle import WIDE
from support import both_dtypes, ulps

pytestmark = pytest.mark.native

COUNT = 2**17  # A whole number of vectors on every instruction set.


def vector_math(name, a, b=None):
    result = a.copy()
    core.vector_math(name, result, a if b is None else b)
    return result


def between_powers_of_two(low, high, seed):
    return np.exp2(np.random.default_rng(seed).uniform(low, high, COUNT))


@both_dtypes
def test_quotient_is_within_its_stated_error(dtype):
    reach = -np.finfo(dtype).minexp  # Within it, b and 1 / b are normal.
    wide = between_powers_of_two(-reach, reach, 0)
    b = np.r_[wide, -wide].astype(dtype)
    a = (np.sqrt(np.abs(b)) * np.tile(between_powers_of_two(-20, 20, 1), 2)).astype(dtype)
    assert ulps(vector_math("quotient", a, b), a.astype(WIDE) / b).max() <= 2


@both_dtypes
def test_sin_pi_is_within_its_stated_error(dtype):
    x = np.r_[np.linspace(-0.5, 0.5, COUNT), between_powers_of_two(-100, -1, 0)].astype(dtype)
    assert ulps(vector_math("sin_pi", x), np.sin(np.arccos(WIDE(-1)) * x.astype(WIDE))).max() <= 4


@both_dtypes
@pytest.mark.parametrize("name", ["log", "log_of_normal"])
def test_log_is_within_its_stated_error(dtype, name):
    info = np.finfo(dtype)
    wide = between_powers_of_two(info.minexp, info.maxexp - 0.001, 0)
    x = np.r_[wide, np.linspace(0.5, 2, COUNT)].astype(dtype)
    assert ulps(vector_math(name, x), np.log(x.astype(WIDE))).max() <= 2


@both_dtypes
def test_log_of_zero_is_minus_infinity(dtype):
    assert np.all(vector_math("log", np.zeros(16, dtype)) == -np.inf)


def test_the_power_of_two_is_within_its_stated_error():
    seams = np.arange(-32_000, 32_000) / 32
    x = np.r_[
        np.random.default_rng(0).uniform(-1000, 1000, COUNT), np.linspace(-1, 1, COUNT), seams
    ]
    powers = x.copy()
    core.raise_two_to(powers)
    assert ulps(powers, np.exp2(x.astype(WIDE))).max() <= 3
