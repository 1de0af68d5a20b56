"""The gradient of a spline, against differences of SciPy's values."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator as Reference

import kernelcore as kc
from scattered import (
    every_profile,
    options,
    slopes_of_wave,
    spread_out,
    uniform,
    wave,
    whole_and_local,
    without_polynomial,
)
from support import assert_close, differences


@pytest.mark.native
@every_profile
@whole_and_local
@pytest.mark.parametrize(("dimensions", "degree"), [(1, None), (2, 3), (3, None), (2, -1)])
@without_polynomial
def test_against_differences(kernel, neighbors, dimensions, degree):
    y, x = 3 + 2 * spread_out(40, dimensions), 3 + 2 * uniform(7, dimensions, seed=1)
    d = np.c_[wave(y), 1j * y[:, 0] ** 3]
    arguments = {**options(kernel, y), "neighbors": neighbors, "degree": degree, "smoothing": 1e-3}
    expected = differences(Reference(y, d, **arguments), x, step=1e-4)
    assert_close(kc.RBFInterpolator(y, d, **arguments).gradient(x), expected, 1e-6)


@every_profile
@whole_and_local
def test_at_the_points_themselves(kernel, neighbors):
    """A central difference takes the mean slope at a kink, too."""
    y = spread_out(40)
    spline = kc.RBFInterpolator(y, wave(y), neighbors, **options(kernel, y))
    assert_close(spline.gradient(y), differences(spline, y, step=1e-5), 1e-6)


def test_a_large_fit_recovers_the_true_slopes():
    y, x = uniform(10_000), 0.1 + 0.8 * uniform(10_000, seed=1)
    spline = kc.RBFInterpolator(y, wave(y), kernel="cubic")
    assert_close(spline.gradient(x), slopes_of_wave(x), 1e-3)
