"""The profiles of splines on the tile engine, and the calls that refuse them."""

import numpy as np
import pytest
from sklearn.base import clone

import kernelcore as kc
from calls import MODELS, fit
from kernelcore._runtime import costs
from kernelcore._runtime.types import FLOAT64
from kernelcore.engines.cpu._points import Points
from kernelcore.kernels._splines import RADIAL_FUNCTIONS
from kernelcore.matrices._approximation import within_entry_error
from kernelcore.matrices._computed import ComputedMatrix
from kernelcore.matrices._hierarchical import HierarchicalMatrix
from scattered import entries, every_profile, monomials, uniform
from support import assert_close, both_dtypes, normal, regression

NAMED = ["thin_plate_spline", "cubic", "quintic", "multiquadric"]


@pytest.mark.native
@both_dtypes
@pytest.mark.parametrize("kernel", NAMED)
@pytest.mark.parametrize("d", [2, 40])
def test_entries(kernel, dtype, d):
    X, Y = normal(70, d, dtype=dtype), normal(33, d, seed=1, dtype=dtype)
    for other in (X, Y):
        found = kc.gram(X, other, kernel=kernel, epsilon=0.7)
        assert_close(found, entries(kernel, X, other, 0.7), 40 * np.finfo(dtype).eps)


@every_profile
def test_each_is_definite_from_the_degree_that_it_declares(kernel):
    y, degree = 9 * uniform(40), RADIAL_FUNCTIONS[kernel].traits.least_degree

    def least_eigenvalue(degree):
        P = monomials(y, degree)
        contrasts = np.linalg.svd(P)[0][:, P.shape[1] :] if P.size else np.eye(40)
        return np.linalg.eigvalsh(contrasts.T @ entries(kernel, y, y).astype(float) @ contrasts)[0]

    assert least_eigenvalue(degree) > 0
    assert degree < 0 or least_eigenvalue(degree - 1) < 0


@pytest.mark.native
@pytest.mark.usefixtures("eager")
@every_profile
@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_a_hierarchy_keeps_each_entry_within_its_error(kernel, dimensions, is_symmetric):
    y = uniform(7000, dimensions) ** 2
    x, error = y if is_symmetric else 2 * uniform(7000, dimensions, seed=1), 1e-4
    columns = Points(y, FLOAT64)
    rows = columns if is_symmetric else Points(x, FLOAT64)
    K = ComputedMatrix(RADIAL_FUNCTIONS[kernel].profile(2.0), rows, columns)
    approximate = within_entry_error(K, error, costs.ITERATION)
    assert isinstance(approximate, HierarchicalMatrix)
    picked = np.eye(4, 7000)
    assert abs(approximate.multiply(picked) - entries(kernel, y[:4], x, 0.5)).max() <= error


def test_an_operator_takes_a_spline_with_a_tolerance():
    X, v = uniform(9000), normal(9000)
    exact, rough = (kc.KernelOperator(X, kernel="cubic", tol=tol) @ v for tol in (0, 1e-9))
    assert 0 < np.linalg.norm(rough - exact) < 1e-7 * np.linalg.norm(exact)


def test_check_psd_finds_them_indefinite():
    assert not kc.check_psd("cubic", uniform(20))


DEFINITE_CALLS = {
    "RKHSFunction": lambda X, y: kc.RKHSFunction("cubic", X, y),
    "pivoted_cholesky": lambda X, y: kc.pivoted_cholesky(X, "cubic", 3),
    "mmd_test": lambda X, y: kc.mmd_test(X, X, "cubic"),
    "hsic_test": lambda X, y: kc.hsic_test(X, y, kernel_y="cubic"),
    **{
        name: lambda X, y, model=model: fit(clone(model).set_params(kernel="cubic"), X, y)
        for name, model in MODELS.items()
    },
}


@pytest.mark.parametrize("call", DEFINITE_CALLS.values(), ids=DEFINITE_CALLS)
def test_calls_that_need_a_definite_kernel_refuse_them(call):
    with pytest.raises(ValueError, match=r"only conditionally positive definite.*RBFInterpolator"):
        call(*regression(30))
