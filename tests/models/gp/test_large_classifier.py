"""What `GaussianProcessClassifier` adds to scikit-learn's: neighbours, a softmax, a kernel."""

import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.gaussian_process import kernels
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import kernelcore as kc
from support import assert_close, differences, normal

X, NEW = normal(500, 2), normal(200, 2, seed=1)
SCORES = np.c_[np.sin(2 * X[:, 0]), X[:, 1], np.zeros(500)]
THREE = np.array(["ash", "birch", "oak"])[
    np.argmax(2 * SCORES + np.random.default_rng(0).gumbel(size=(500, 3)), axis=1)
]
MODES = [(THREE == "oak", "multinomial"), (THREE, "one_vs_rest"), (THREE, "multinomial")]


@pytest.mark.parametrize(("y", "multi_class"), MODES, ids=["two", "rest", "softmax"])
@pytest.mark.parametrize("kernel", [1.0 * kc.Matern(), 1.0 * kernels.RBF(), "auto"], ids=repr)
def test_neighbours_give_the_exact_classifiers_probabilities(y, multi_class, kernel):
    near, exact = (
        kc.GaussianProcessClassifier(kernel, multi_class=multi_class, neighbors=count).fit(X, y)
        for count in (20, None)
    )
    probabilities = near.predict_proba(NEW)
    assert (near.neighbors_, exact.neighbors_) == (20, None)
    assert np.abs(probabilities - exact.predict_proba(NEW)).mean() < 0.015
    assert np.array_equal(near.predict(NEW), near.classes_[probabilities.argmax(axis=1)])
    assert np.array_equal(pickle.loads(pickle.dumps(near)).predict_proba(NEW), probabilities)
    assert_close(near.predict_proba(NEW[5:6]), probabilities[5:6], 1e-9)
    assert near.predict_proba(NEW[:0]).shape == (0, len(near.classes_))


def test_pairs_of_classes_from_neighbours():
    near, exact = (
        kc.GaussianProcessClassifier(
            4.0 * kc.RBF(), optimizer=None, multi_class="one_vs_one", neighbors=m
        )
        for m in (20, None)
    )
    assert np.mean(near.fit(X, THREE).predict(NEW) == exact.fit(X, THREE).predict(NEW)) > 0.98


def test_auto_is_scikit_learns_on_few_rows_and_from_neighbours_on_many():
    few, usual = (kc.GaussianProcessClassifier(1.0 * kc.RBF(), neighbors=m) for m in ("auto", None))
    few.fit(X, THREE == "oak"), usual.fit(X, THREE == "oak")
    assert np.array_equal(few.base_estimator_.L_, usual.base_estimator_.L_)
    moons, labels = make_moons(7000, noise=0.25, random_state=0)
    many = few.fit(moons[:6000], labels[:6000])
    assert many.neighbors_ == 30
    assert log_loss(labels[6000:], many.predict_proba(moons[6000:])) < 0.17


@pytest.mark.parametrize("neighbors", [None, 15])
def test_the_likelihood_of_a_softmax_as_a_function_of_theta(neighbors):
    def climb(cost, theta, bounds):
        end = minimize(cost, theta, method="L-BFGS-B", jac=True, bounds=bounds)
        return end.x, end.fun

    options = {"multi_class": "multinomial", "neighbors": neighbors}
    model = kc.GaussianProcessClassifier(1.0 * kernels.Matern(), **options).fit(
        X[:150], THREE[:150]
    )
    value = model.log_marginal_likelihood_value_
    assert_close(model.log_marginal_likelihood(model.kernel_.theta), value, 1e-6)
    slope = model.log_marginal_likelihood([0.5, -0.5], eval_gradient=True)[1]
    assert_close(slope, differences(model.log_marginal_likelihood, [0.5, -0.5]), 1e-2)
    model.set_params(optimizer=climb).fit(X[:150], THREE[:150])
    assert model.log_marginal_likelihood_value_ == pytest.approx(value, abs=0.1)


def test_a_softmax_is_confident_of_raw_digits():
    digits, held_out, y, truth = train_test_split(
        *load_digits(return_X_y=True), train_size=300, random_state=0
    )
    model = kc.GaussianProcessClassifier(1.0 * kc.RBF(), multi_class="multinomial").fit(digits, y)
    assert log_loss(truth, model.predict_proba(held_out)) < 0.3


def test_a_softmax_without_a_kernel_takes_raw_units():
    wines, held_out, y, truth = train_test_split(*load_wine(return_X_y=True), random_state=0)
    model = kc.GaussianProcessClassifier(multi_class="multinomial").fit(wines, y)
    assert log_loss(truth, model.predict_proba(held_out)) < 0.2


@pytest.mark.filterwarnings("ignore:The fit is no likelier than noise")
def test_a_softmax_without_any_pattern_gives_the_shares_of_the_classes():
    y = np.random.default_rng(0).choice(3, 500, p=[0.8, 0.15, 0.05])
    found = kc.GaussianProcessClassifier(multi_class="multinomial").fit(X, y).predict_proba(9 * NEW)
    assert np.abs(found.mean(axis=0) - np.bincount(y) / 500).max() < 0.02


def test_separable_classes_from_neighbours_get_confident_probabilities():
    many = normal(2500, 2)
    model = kc.GaussianProcessClassifier("auto", neighbors=20).fit(many, many[:, 0] > 0)
    assert log_loss(NEW[:, 0] > 0, model.predict_proba(NEW)) < 0.05


def test_bad_neighbours():
    with pytest.raises(ValueError, match='neighbors must be "auto", None or a count'):
        kc.GaussianProcessClassifier(neighbors="many").fit(X, THREE)
