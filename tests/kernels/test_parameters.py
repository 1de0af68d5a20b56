"""A kernel declares its parameters, and the search needs to know no more."""

from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
import pytest
from scipy.linalg import LinAlgWarning

import kernelcore as kc
from catalogue import catalogue, every_kernel, points
from kernelcore.engines._protocol import all_entries
from kernelcore.formula._profiles import Metric, Traits, correlation
from kernelcore.formula._tree import Profile
from kernelcore.formula._values import Value
from kernelcore.kernels._parameters import IDENTITY, Parameter
from kernelcore.kernels._stationary import Stationary
from kernelcore.matrices._kept import KeptPoints
from kernelcore.matrices._sources import KernelSource
from kernelcore.optimise._space import Space
from oracle import exact
from support import assert_close, normal, regression


@dataclass(eq=False, repr=False)
class Tailed(Stationary):
    """The rational quadratic kernel, with a parameter whose name nothing else has."""

    tail: float = 1.0
    _profile = correlation("rational_quadratic")
    _parameters: ClassVar = {**Stationary._parameters, "tail": Parameter(bounds=(0.02, 50))}


@dataclass(eq=False, repr=False)
class Shifted(kc.Kernel):
    """``(x · y + shift)²``, whose shift may have either sign."""

    shift: float = 0.0
    _parameters: ClassVar = {"shift": Parameter(transform=IDENTITY)}

    def _formula(self, prefix=""):
        affine = Value(prefix + "unit", 1.0), Value(prefix + "shift", self.shift)
        return Profile(Traits("polynomial", Metric.DOT_PRODUCT), parameters=affine, settings=(2,))


def draw(kernel, X, noise):
    """Many targets from the process, so that its parameters can be told from them."""
    covariance = exact(kernel, X).astype(float) + noise * np.eye(len(X))
    return np.linalg.cholesky(covariance) @ normal(len(X), 200)


def test_a_new_parameter_is_tuned():
    X = 3 * normal(60, 1)
    y = draw(kc.RationalQuadratic(0.7, 0.3), X, 0.01)
    new, known = (
        kc.GaussianProcess(k, trend=None).fit(X, y) for k in (Tailed(), kc.RationalQuadratic())
    )
    assert new.kernel_.tail == pytest.approx(0.3, rel=0.15)
    assert new.kernel_.tail == pytest.approx(known.kernel_.alpha, rel=1e-3)


def test_declared_bounds_hold_the_start_and_give_way_to_the_user():
    def bounds_of_tail(start, bounds=None):
        space = Space(KernelSource(Tailed(tail=start)).parameters(), bounds)
        return np.exp([space.low, space.high])[:, space.names == "tail"].ravel()

    assert_close(bounds_of_tail(1.0), [0.02, 50], 1e-15)
    assert_close(bounds_of_tail(80.0), [0.02, 80], 1e-15)
    assert_close(bounds_of_tail(1.0, {"tail": (0.5, 99)}), [0.5, 99], 1e-15)


def test_a_parameter_may_cross_zero():
    X = normal(40, 2)
    y = draw(kc.Polynomial(2, 1.0, 1.5), X, 0.5)
    model = kc.GaussianProcess(Shifted(-0.001), noise=0.5, trend=None).fit(X, y)
    assert model.kernel_.shift == pytest.approx(1.5, rel=0.15)


@every_kernel
def test_every_continuous_parameter_is_declared(name):
    kernel = catalogue(5)[name]
    discrete = "degree", "exponent", "columns", "phi", "function", "radius"
    params = {k for k, v in kernel.get_params().items() if not isinstance(v, kc.Kernel)}
    assert set(kernel._declared()) == {k for k in params if not k.endswith(discrete)}
    assert set(kernel._parameters) <= {field.name for field in fields(kernel)}


def test_one_pass_gives_every_derivative():
    entries = []

    def counted(A, B):
        entries.append(len(A) * len(B))
        return A @ B.T

    others = 2.0 * kc.Matern([1, 2], 0.8) * kc.Periodic(2.0, [3, 4]) + kc.Polynomial()
    kernel = kc.CustomKernel(counted) * others
    K = KernelSource(kernel).differentiable(points(400, 2), KeptPoints(), kernel._declared())
    all_entries(K, mirror=False)
    one_pass = sum(entries)
    assert len(K.gradient(normal(400, 400))) == 7
    assert one_pass < sum(entries) <= 2 * one_pass


def test_a_search_that_needs_jitter_adds_only_what_the_fit_needs():
    X, y = (np.repeat(part, 2, axis=0) for part in regression(20))
    with pytest.warns(LinAlgWarning, match="added to the noise"):
        model = kc.GaussianProcess(kc.RBF(), 0).fit(X, y)
    assert model.n_iter_ > 1
    assert 0 < model.noise_ < 1e-11
