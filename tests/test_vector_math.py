"""The vector functions over their whole range, through kernels that hand them an exact argument."""

import numpy as np
import pytest

import kernelcore as kc
from oracle import WIDE
from support import both_dtypes

pytestmark = [
    pytest.mark.native,
    pytest.mark.skipif(np.finfo(WIDE).nmant < 60, reason="needs extended precision"),
]


def ulps(actual, expected):
    return np.abs(actual - expected) / np.spacing(np.abs(expected).astype(actual.dtype))


def exp_of_minus(x):
    return kc.Laplacian()(np.zeros((1, 1), x.dtype), x[:, None])[0]


@both_dtypes
def test_exp_is_within_its_stated_error(dtype):
    end = -np.log(np.finfo(dtype).tiny) - 0.001
    rng = np.random.default_rng(0)
    seams = np.arange(0, end, np.log(2) / 32)
    x = np.r_[rng.uniform(0, end, 10**6), np.geomspace(1e-30, end, 10**5), seams].astype(dtype)
    assert ulps(exp_of_minus(x), np.exp(-x.astype(WIDE))).max() <= 1.5


@both_dtypes
def test_exp_is_one_at_zero_and_never_subnormal(dtype):
    info = np.finfo(dtype)
    edge = -float(np.log(info.tiny))
    x = np.r_[0, np.linspace(edge - 0.01, edge + 0.01, 5000), np.geomspace(edge + 0.01, 1e38, 5000)]
    values = exp_of_minus(x.astype(dtype))
    assert values[0] == 1
    assert np.all((values == 0) | (values >= info.tiny))
    assert not values[5001:].any()


@both_dtypes
@pytest.mark.parametrize("degree", [0, 1, 2, 3, 7, 12, 2.5])
def test_power_is_within_its_stated_error(dtype, degree):
    x = np.geomspace(0.01, 100, 10**4).astype(dtype)
    values = kc.Polynomial(degree, 1.0, 0.0)(np.ones((1, 1), dtype), x[:, None])[0]
    assert ulps(values, x.astype(WIDE) ** degree).max() <= degree
