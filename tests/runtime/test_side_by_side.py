"""Problems that run side by side give what they give in turn."""

import threading
import warnings

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.gaussian_process import kernels
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore._runtime.side_by_side import each_dense_problem
from kernelcore._runtime.warn import warn
from support import normal, regression

ROWS = 400


def test_results_and_warnings_come_in_order_and_point_at_the_caller():
    meeting = threading.Barrier(4)

    def solve(number):
        meeting.wait(timeout=60)
        warn(f"from {number}")
        return np.float64(number) / 0

    with threadpool_limits(4), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert each_dense_problem(solve, [1, -1, 2, -2], ROWS) == [np.inf, -np.inf] * 2
    assert [str(own.message) for own in caught] == ["from 1", "from -1", "from 2", "from -2"]
    assert {own.filename for own in caught} == {__file__}


def test_idle_threads_help_with_the_native_work_of_a_problem():
    """The calling thread ends first and helps, with tasks that have teams within them."""
    X, meeting = normal(120, 20_000), threading.Barrier(2)
    with threadpool_limits(1):
        expected = kc.gram(X, X[:100], kernel="linear")

    def solve(number):
        meeting.wait(timeout=60)
        if threading.current_thread() is threading.main_thread():
            return True
        products = (kc.gram(X, X[:100], kernel="linear") for _ in range(40))
        return all(np.array_equal(product, expected) for product in products)

    with threadpool_limits(2):
        assert each_dense_problem(solve, [0, 1], ROWS) == [True, True]


@pytest.mark.parametrize("threads", [2, 4, 16])
@pytest.mark.parametrize("probability", [False, True])
def test_machines_with_helpers_are_the_same_bits_as_alone(probability, threads):
    X, y = regression(3000, d=6)
    labels = np.digitize(y, np.quantile(y, [0.1, 0.4]))

    def scores(threads):
        with threadpool_limits(threads):
            model = kc.SVC(probability=probability, random_state=0).fit(X, labels)
        return (model.predict_proba if probability else model.decision_function)(X[:200])

    assert np.array_equal(scores(threads), scores(1))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("threads", [3, 8])
def test_one_failure_ends_the_others_and_reaches_the_caller(error, threads):
    X, meeting = regression(2000)[0], threading.Barrier(3)

    def solve(number):
        meeting.wait(timeout=60)
        while number:
            kc.gram(X)
        raise error("the first")

    with threadpool_limits(threads), pytest.raises(error, match="the first"):
        each_dense_problem(solve, [0, 1, 2], ROWS)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        kc.GaussianProcess(kc.RBF() * kc.Periodic().on(0), n_restarts=3, random_state=0),
        kc.GaussianProcessRegressor(
            kernels.RBF() + kernels.WhiteKernel(), n_restarts_optimizer=3, random_state=0
        ),
        kc.GaussianProcessClassifier(kernels.RBF()),
        kc.GaussianProcessClassifier(kc.RBF(), optimizer=None, multi_class="one_vs_one"),
        kc.SVC(probability=True, random_state=0),
    ],
    ids=["restarts", "leads", "classes", "pairs", "folds"],
)
def test_fits_are_the_same_bits_as_on_one_thread(model):
    in_pairs = getattr(model, "multi_class", "") == "one_vs_one"
    X, y = regression(600 if in_pairs else ROWS, d=2)
    if is_classifier(model):
        y = np.digitize(y, np.quantile(y, [0.5] if isinstance(model, kc.SVC) else [0.3, 0.6]))

    def predictions(threads):
        with threadpool_limits(threads):
            fitted = clone(model).fit(X, y)
        return (
            fitted.predict_proba(X) if is_classifier(model) and not in_pairs else fitted.predict(X)
        )

    assert np.array_equal(predictions(6), predictions(1))
