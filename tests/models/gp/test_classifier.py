"""`GaussianProcessClassifier` against scikit-learn's, and against the definition of its mode."""

import numpy as np
import pytest
import sklearn.gaussian_process
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from catalogue import points
from process_kernels import Doubled, every_process_kernel
from support import assert_close, differences, in_new_process, normal, peak_bytes

X, NEW = points(70, 3), points(40, 3, seed=1)
SCORES = np.sin(2 * X[:, 0]) + X[:, 1] - X[:, 2] + 0.4 * normal(70)
TWO = np.where(SCORES > 0.5, "yes", "no")
FOUR = np.digitize(SCORES, np.quantile(SCORES, [0.25, 0.5, 0.75])) * 10
KERNEL = 3.0 * sk.RBF([1.0, 2.0, 1.5])


def both(labels, *arguments, **options):
    makers = kc.GaussianProcessClassifier, sklearn.gaussian_process.GaussianProcessClassifier
    return [make(*arguments, **options).fit(X, labels) for make in makers]


@pytest.mark.native
@every_process_kernel
@pytest.mark.filterwarnings("ignore:invalid value encountered")
def test_equal_parameters_give_equal_results(kernel):
    ours, theirs = both(TWO, kernel + sk.RBF(), optimizer=None)
    if "Doubled" not in repr(kernel):  # Its wrong `diag` gives scikit-learn negative variances.
        assert_close(ours.predict_proba(NEW), theirs.predict_proba(NEW), 1e-7)
    assert ours.predict(NEW).tolist() == theirs.predict(NEW).tolist()
    for name in ("pi_", "W_sr_", "L_", "y_train_", "X_train_"):
        assert_close(*(getattr(m.base_estimator_, name) for m in (ours, theirs)), 1e-7)
    theta = theirs.kernel_.theta - 0.1
    value, gradient = ours.log_marginal_likelihood(theta, eval_gradient=True)
    assert value == pytest.approx(theirs.log_marginal_likelihood(theta), 1e-8)
    expected = differences(ours.log_marginal_likelihood, theta)
    assert gradient == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_latent_moments_are_those_of_the_formulas():
    model = kc.GaussianProcessClassifier(KERNEL, optimizer=None).fit(X, TWO)
    chances, cross = model.base_estimator_.pi_, KERNEL(NEW, X)
    covariance = KERNEL(X) + np.diag(1 / (chances * (1 - chances)))
    variances = 3 - np.diag(cross @ np.linalg.solve(covariance, cross.T))
    expected = cross @ ((TWO == "yes") - chances), variances
    assert_close(model.latent_mean_and_variance(NEW), expected, 1e-9)


@pytest.mark.parametrize("kernel", [None, KERNEL, 1.0 * Doubled()], ids=str)
@pytest.mark.filterwarnings("ignore:The optimal value found .* is close to the specified")
def test_the_search_ends_where_scikit_learns_does(kernel):
    ours, theirs = both(TWO, kernel, n_restarts_optimizer=1, random_state=0)
    assert ours.log_marginal_likelihood() == pytest.approx(theirs.log_marginal_likelihood(), 1e-6)
    assert_close(ours.kernel_.theta, theirs.kernel_.theta, 5e-3)


def test_on_many_rows_the_quicker_climb_ends_at_an_optimum_of_scikit_learns_likelihood():
    A = normal(1000, 2)
    labels = np.sin(2 * A[:, 0]) + A[:, 1] + 0.5 * normal(1000) > 0
    ours = kc.GaussianProcessClassifier(1.0 * sk.RBF([1.0, 1.0])).fit(A, labels)
    theirs = sklearn.gaussian_process.GaussianProcessClassifier(ours.kernel_, optimizer=None)
    value, slope = theirs.fit(A, labels).log_marginal_likelihood(ours.kernel_.theta, True)
    assert ours.log_marginal_likelihood() == pytest.approx(value, 1e-8)
    assert np.abs(slope).max() < 0.3


def test_our_kernels():
    ours = kc.GaussianProcessClassifier(3.0 * kc.RBF([1.0, 2.0, 1.5])).fit(X, TWO)
    theirs = both(TWO, KERNEL)[1]
    assert_close(ours.kernel_.k2.length_scale, theirs.kernel_.k2.length_scale, 5e-3)
    assert [type(kernel) for kernel in ours.fit(X, FOUR).kernel_] == [type(ours.kernel)] * 4


@pytest.mark.parametrize("multi_class", ["one_vs_rest", "one_vs_one"])
@pytest.mark.parametrize("optimizer", [None, "fmin_l_bfgs_b"])
@pytest.mark.filterwarnings("ignore:The optimal value found .* is close to the specified")
def test_many_classes(multi_class, optimizer):
    kernel = sk.ConstantKernel(2.0, (1, 50)) * sk.RBF(1.0, (0.5, 3))
    ours, theirs = both(FOUR, kernel, multi_class=multi_class, optimizer=optimizer)
    assert (ours.n_classes_, ours.classes_.tolist()) == (4, [0, 10, 20, 30])
    assert ours.predict(NEW).tolist() == theirs.predict(NEW).tolist()
    assert_close(ours.kernel_.theta, theirs.kernel_.theta, 1e-3)
    count = len(ours.base_estimator_.estimators_)
    for theta in (None, np.array([0.5, 0.1]), 0.3 * normal(2 * count))[: 3 if count == 4 else 2]:
        assert_close(*(m.log_marginal_likelihood(theta) for m in (ours, theirs)), 1e-6)
    if multi_class == "one_vs_rest":
        assert_close(
            ours.predict_proba(NEW), theirs.predict_proba(NEW), 1e-4 if optimizer else 1e-7
        )
    else:
        with pytest.raises(ValueError, match="one_vs_rest"):
            ours.predict_proba(NEW)
    with pytest.raises(ValueError, match="only supported for binary"):
        ours.latent_mean_and_variance(NEW)
    with pytest.raises(NotImplementedError):
        ours.log_marginal_likelihood([0, 0], eval_gradient=True)
    with pytest.raises(ValueError, match="Shape of theta"):
        ours.log_marginal_likelihood([0, 0, 0])


@pytest.mark.parametrize("seed", range(6))
def test_the_mode_is_found_under_a_large_amplitude(seed):
    """Plain steps of Newton's method overshoot on most of these."""
    A = normal(150, 2, seed=seed) ** 3
    labels = (A[:, 0] > A[:, 1]) ^ (np.arange(150) % 50 == 0)
    kernel = 1e5 * sk.RBF(3.0)
    model = kc.GaussianProcessClassifier(kernel, optimizer=None).fit(A, labels)
    chances = model.base_estimator_.pi_
    assert_close(expit(kernel(A) @ (labels - chances)), chances, 1e-6)
    assert model.score(A, labels) > 0.95


def test_too_few_steps_warn():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter_predict"):
        ours, theirs = both(TWO, KERNEL, optimizer=None, max_iter_predict=2)
    assert_close(ours.predict_proba(NEW), theirs.predict_proba(NEW), 1e-7)


def test_far_from_the_data_the_classes_are_even():
    model = kc.GaussianProcessClassifier().fit(X, TWO)
    assert model.predict_proba([[99.0] * 3]).tolist() == [[0.5, 0.5]]
    assert model.predict([[99.0] * 3]) == "no"


@in_new_process
def test_a_fit_holds_two_matrices():
    A = normal(700, 3)
    model = kc.GaussianProcessClassifier(
        KERNEL, optimizer=lambda f, theta, bounds: (theta, f(theta)[0])
    )
    model.fit(A[:50], A[:50, 0] > 0)  # Python and the libraries fill their caches.
    assert peak_bytes(lambda: model.fit(A, A[:, 0] > 0)) < 2.2 * 8 * 700**2


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"multi_class": "softmax"}, TWO, "multi_class"),
        ({"max_iter_predict": 0}, TWO, "max_iter_predict"),
        ({}, np.ones(70), "1 class"),
        ({"kernel": 99 * kc.Sigmoid(9, -9), "optimizer": None}, TWO, "not positive definite"),
    ],
)
def test_mistakes_are_named(options, labels, message):
    with pytest.raises(ValueError, match=message):
        kc.GaussianProcessClassifier(**options).fit(X, labels)
