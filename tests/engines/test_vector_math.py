"""The vector functions over their whole range, through kernels that hand them an exact argument."""

import numpy as np
import pytest
from scipy.special import gamma, kv
from sklearn.gaussian_process.kernels import ExpSineSquared

import kernelcore as kc
from oracle import WIDE, matern
from support import both_dtypes, ulps

pytestmark = pytest.mark.native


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
def test_decay_is_within_its_stated_error(dtype):
    """The RBF kernel is the decay of r², which is exact for an r of few digits."""
    end = -np.log(np.finfo(dtype).tiny) - 0.001
    r = (np.arange(4096) / 256 * 2.0 ** np.arange(-30, 3)[:, None]).ravel()
    exponent = r.astype(WIDE) ** 2 / 2
    values = kc.RBF()(np.zeros((1, 1), dtype), r[:, None].astype(dtype))[0]
    inside = exponent < end
    assert np.all(ulps(values[inside], np.exp(-exponent[inside])) <= 2 + 2 * exponent[inside])
    assert np.all(values[r == 0] == 1)
    assert not values[exponent > end + 0.002].any()


@both_dtypes
@pytest.mark.parametrize("degree", [0, 1, 2, 3, 7, 12, 2.5])
def test_power_is_within_its_stated_error(dtype, degree):
    x = np.geomspace(0.01, 100, 10**4).astype(dtype)
    values = kc.Polynomial(degree, 1.0, 0.0)(np.ones((1, 1), dtype), x[:, None])[0]
    assert ulps(values, x.astype(WIDE) ** degree).max() <= degree


@both_dtypes
def test_tanh_is_within_its_stated_error(dtype):
    x = np.r_[np.geomspace(1e-30, 1e30, 10**5), np.linspace(1e-3, 20, 10**6)].astype(dtype)
    x = np.r_[x, -x]
    values = kc.Sigmoid(1.0, 0.0)(np.ones((1, 1), dtype), x[:, None])[0]
    assert ulps(values, np.tanh(x.astype(WIDE))).max() <= 8


@both_dtypes
@pytest.mark.parametrize("alpha", [2.0**-10, 1.0, 2.0**40])
def test_log1p_is_within_its_stated_error(dtype, alpha):
    r = np.geomspace(1e-15, 1e15, 10**5).astype(dtype)
    exponent = alpha * np.log1p((r * r).astype(WIDE) / (2 * alpha))
    r, exponent = r[exponent < 80], exponent[exponent < 80]
    values = kc.RationalQuadratic(1.0, alpha)(np.zeros((1, 1), dtype), r[:, None])[0]
    # exp turns 3 ULP of its argument into at most 6 for each unit of it, and adds its own.
    assert np.all(ulps(values, np.exp(-exponent)) <= 1.5 + 6 * exponent)


@pytest.mark.parametrize("nu", [0.02, 0.3, 0.999, 1, 2, 3.5, 25, 80.3])
def test_the_matern_table_over_its_whole_range(nu):
    r = np.r_[0, np.geomspace(1e-150, 1e-9, 12), np.geomspace(1e-8, 30, 40)]
    expected = np.array([matern(distance, nu) for distance in r])
    values = kc.Matern(1.0, nu)([[0]], r[:, None])[0]
    assert np.abs(values - expected).max() < 3e-14
    assert np.abs(values / expected - 1).max() < 1e-11
    assert not kc.Matern(1.0, nu)([[0]], np.geomspace(40 + 600 / nu**0.5, 1e300)[:, None]).any()


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 4e-7), (np.float64, 3e-14)])
@pytest.mark.parametrize("nu", [0.3, 0.8, 3.7])
def test_the_matern_table_on_every_piece_and_seam(dtype, tolerance, nu):
    seams = (
        np.sqrt(np.outer(2.0 ** np.arange(-20, 9), 1 + np.arange(16) / 16)).ravel().astype(dtype)
    )
    r = np.r_[seams, np.nextafter(seams, 0), np.geomspace(1e-9, 30, 20_000).astype(dtype)]
    s = np.sqrt(2 * nu) * r.astype(float)
    expected = 2 ** (1 - nu) / gamma(nu) * s**nu * kv(nu, s)
    values = kc.Matern(1.0, nu)(np.zeros((1, 1), dtype), r[:, None])[0]
    assert np.abs(values - expected).max() < tolerance + 1e-13  # SciPy's own error is the second.


@both_dtypes
def test_the_squared_sine_is_within_its_stated_error(dtype):
    """The kernel is exp(-2 sin²(π r)), whose error is at most that of the sine, and its own."""
    r = (np.arange(4097) / 512).astype(dtype)  # Their squares and roots are exact.
    values = kc.gram(r[:1, None], r[:, None], ExpSineSquared())[0]
    expected = np.exp(-2 * np.sin(np.arccos(WIDE(-1)) * (r - r.round())) ** 2)
    assert np.abs(values / expected - 1).max() <= (2 * 8 + 2) * np.finfo(dtype).eps


@both_dtypes
def test_the_quotient_is_within_its_stated_error(dtype):
    """The additive chi-squared kernel is -(x - y)² / (x + y), and divides by `quotient`.

    With x - y a power of two, and x + y exact, nothing but the quotient rounds.
    """
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    steps = 2 ** (info.nmant - 1)
    # The sums 1 + 2 y cover the mantissas from 1 to 2.
    y = (np.r_[0, 1, steps - 1, rng.integers(steps, size=253)] / (2 * steps)).astype(dtype)
    for exponent in np.linspace(info.minexp + info.nmant + 5, info.maxexp - 1, 100).astype(int):
        low, high = (np.ldexp(values, exponent)[:, None] for values in (y, 1 + y))
        actual = kc.gram(low, high, "additive_chi2").diagonal()
        expected = -np.ldexp(1 / (1 + 2 * y.astype(WIDE)), exponent)
        assert ulps(actual, expected).max() <= 2


@pytest.mark.parametrize("nu", [1e14, 1e300])
def test_a_huge_smoothness_is_gaussian(nu):
    r = np.linspace(0, 10, 200)[:, None]
    assert np.abs(kc.Matern(1.0, nu)(r) - kc.RBF()(r)).max() < 3e-14
