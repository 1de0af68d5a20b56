"""Each declared trait is true, and a profile that declares none is still computed rightly."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import WhiteKernel

import kernelcore as kc
from catalogue import catalogue, every_kernel, points
from kernelcore.engines.cpu._lowering import evaluate
from kernelcore.formula._fold import leaves
from kernelcore.formula._profiles import Metric, Traits
from kernelcore.formula._traits import traits_of
from kernelcore.formula._tree import Profile
from kernelcore.kernels._parameters import Parameter
from kernelcore.kernels._stationary import Stationary
from kernelcore.matrices._computed import kernel_matrix, neighbour_index
from support import assert_close, normal

FLOAT64 = np.dtype(float)


def at_distances(profile, distances):
    """From the origin, along one axis and without the profile's scales."""
    places = np.array(distances, float)[:, None]
    return evaluate(replace(profile, scales=None), np.zeros((1, 1)), places, FLOAT64)[0]


@every_kernel
def test_a_profile_keeps_its_promises(name):
    for profile in leaves(catalogue(5)[name]._formula()):
        if not isinstance(profile, Profile):
            continue
        traits = profile.traits
        values = at_distances(profile, np.r_[0, np.geomspace(1e-4, 1e30, 2000)])
        assert math.isnan(traits.at_zero) or values[0] == traits.at_zero
        assert math.isnan(traits.at_infinity) or abs(values[-1] - traits.at_infinity) < 1e-15
        assert not traits.is_decreasing or np.all(np.diff(values) <= 1e-15)
        if traits.is_stationary and traits.smoothness:
            # Near zero it falls like the distance to twice the smoothness, or else to the square.
            near, far = values[0] - at_distances(profile, [1e-5, 2e-5])
            assert math.log2(far / near) == pytest.approx(min(2 * traits.smoothness, 2), abs=0.02)


@every_kernel
def test_a_formula_keeps_its_promises(name):
    kernel, X = catalogue(5)[name], points(30, 5)
    traits = traits_of(kernel._formula())
    if traits.is_stationary:
        assert_close(kernel(X + 0.37), kernel(X), 1e-12)
    if not math.isnan(traits.peak):
        assert_close(kernel.diag(X), np.full(30, traits.peak), 1e-14)
    assert traits.is_constant == (np.ptp(kernel(X)) == 0)


def test_the_traits_of_a_composite_follow_from_its_parts():
    traits = traits_of(((2.0 * kc.RBF() + 1.0) ** 2 + WhiteKernel())._formula())
    assert (traits.peak, traits.floor) == (9, 1)
    assert (traits.decays, traits.has_white, traits.has_amplitude) == (True, True, True)
    traits = traits_of((kc.RBF() + kc.CustomKernel(np.inner))._formula())
    assert (traits.is_native, traits.is_stationary, traits.decays) == (False, False, False)


@dataclass(eq=False, repr=False)
class Wave(Stationary):
    """It falls to nearly 0 at half a period, and rises to 1 again. It declares neither."""

    width: float = 0.1
    period: float = 0.5
    _profile = Traits("exp_sine_squared", Metric.EUCLIDEAN)
    _parameters: ClassVar = {**Stationary._parameters, "width": Parameter(), "period": Parameter()}


@dataclass(eq=False, repr=False)
class Tall(Stationary):
    """``(1 + r² / (2 alpha))^-alpha`` truly falls from 1, and this one does not promise the 1."""

    alpha: float = 1.0
    _profile = Traits("rational_quadratic", Metric.EUCLIDEAN, is_decreasing=True, at_infinity=0)
    _parameters: ClassVar = {**Stationary._parameters, "alpha": Parameter()}


class Sinking(Stationary):
    """It is 0 at zero, and falls without end."""

    _profile = Traits("additive_chi2", Metric.CHI_SQUARED, is_decreasing=True, at_zero=0)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("kernel", [Wave(), Sinking(), Wave() * kc.RBF(9.0), Wave() + kc.RBF()])
def test_products_are_right_under_a_profile_that_rises_or_is_not_one_at_zero(kernel):
    X, v = 3 * points(3000, 1), normal(3000)
    assert_close(kc.KernelOperator(X, kernel=kernel, tol=1e-9) @ v, kernel(X) @ v, 1e-6)


@pytest.mark.usefixtures("eager")
def test_only_a_profile_that_promises_enough_is_approximated():
    X, v = points(3000, 1), normal(3000)

    def is_exact(kernel):
        products = (kc.KernelOperator(X, kernel=kernel, tol=tol) @ v for tol in (0, 1e-3))
        return np.array_equal(*products)

    assert is_exact(Tall())
    assert not is_exact(kc.RationalQuadratic())


def test_neighbours_are_ranked_by_correlation_under_a_profile_that_rises():
    kernel, X, count = Wave(width=1.0), np.random.default_rng(0).uniform(0, 10, (60, 1)), 30
    index = neighbour_index(kernel_matrix(kernel, FLOAT64, X))
    pattern, priorities = index.predecessors(count), index.priorities()[0]
    last = priorities[pattern.rows].argmin()  # All other points are candidates for this one.
    row, chosen = pattern.rows[last], set(pattern.neighbours[last])
    assert chosen == set(np.argsort(-kernel(X)[row])[1 : count + 1])
    assert chosen != set(np.argsort(cdist(X, X)[row])[1 : count + 1])
