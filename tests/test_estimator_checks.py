"""scikit-learn's own checks, for every estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelcore as kc

ESTIMATORS = [
    kc.KernelRidge(),
    kc.KernelRidge(kernel=kc.RBF(3.0), fit_intercept=True),
    kc.KernelRidge(kernel="precomputed"),
    kc.TaylorFeatures(kc.RBF(30.0), 2),
    kc.TaylorFeatures("poly"),
    kc.KernelRidge(kernel="rbf", solver="cg"),
    kc.NystroemRidge(kernel=kc.RBF(3.0), fit_intercept=True),
    kc.Nystroem(n_components=1),
    kc.Nystroem(centers="pivoted"),
    kc.RandomFourierFeatures("rbf"),
]


# The checks fit degenerate data on purpose, and some of their precomputed kernels are indefinite.
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.filterwarnings("ignore:n_components > n_samples")
@parametrize_with_checks(ESTIMATORS)
def test_estimator(estimator, check):
    check(estimator)
