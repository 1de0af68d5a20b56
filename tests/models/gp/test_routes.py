"""What ``neighbors="auto"`` does, by the rows and the memory."""

import numpy as np
import pytest

import kernelcore as kc
from kernelcore.models.gp import _tuning
from kernelcore.models.gp.inference import _choice
from support import assert_close, regression

KERNEL = 1.0 * kc.Matern([1.0, 1.0])


def test_few_rows_are_tuned_exactly():
    X, y = regression(400, 2)
    auto, exact = (kc.GaussianProcess(KERNEL, neighbors=m).fit(X, y) for m in ("auto", None))
    assert auto.kernel_ == exact.kernel_
    assert auto.neighbors_ is None


@pytest.mark.parametrize(
    ("kernel", "d"), [(KERNEL, 2), (1.0 * kc.Matern(), 6)], ids=["map", "table"]
)
def test_more_are_conditioned_exactly_near_the_exact_optimum(kernel, d):
    X, y = regression(2100, d)
    auto, exact = (kc.GaussianProcess(kernel, neighbors=m).fit(X, y) for m in ("auto", None))
    assert auto.neighbors_ is None
    assert auto.log_marginal_likelihood_ > exact.log_marginal_likelihood_ - 0.5
    again = kc.GaussianProcess(auto.kernel_, auto.noise_, False, neighbors=None, trend="constant")
    assert_close(auto.dual_coef_, again.fit(X, y).dual_coef_, 1e-9)
    assert_close(auto.predict_gradient(X[:5], True), again.predict_gradient(X[:5], True), 1e-7)


@pytest.mark.parametrize(("room", "has_coefficients"), [(0.7, False), (1.5, True)])
def test_a_matrix_that_does_not_fit_comfortably_is_approximated(
    room, has_coefficients, free_memory
):
    X, y = regression(4000, 2)
    free_memory(int(room * 8 * 4000**2))
    model = kc.GaussianProcess(KERNEL).fit(X, y)
    assert (model.neighbors_, hasattr(model, "dual_coef_")) == (30, has_coefficients)
    assert model.update(X[:3] + 0.1, y[:3]).neighbors_ == 30
    assert abs(model.noise_ / 0.01 - 1) < 0.1


def test_a_kernel_in_python_stays_exact():
    X, y = regression(2100, 2)
    kernel = kc.CustomKernel(lambda A, B: kc.gram(A, B))
    assert kc.GaussianProcess(kernel, 0.1, False).fit(X, y).neighbors_ is None


def test_a_search_that_the_approximation_has_misled_is_corrected(monkeypatch):
    """With so few neighbours, a small table misleads as a large one does with the usual number."""
    monkeypatch.setattr(_choice, "USUAL_NEIGHBOURS", 2)
    monkeypatch.setattr(_choice, "_MOST_POLISHED_ROWS", 0)
    X = np.random.default_rng(0).uniform(-2, 2, (2100, 8))
    y, kernel = np.abs(np.exp(0.5j * X.cumsum(axis=1)).sum(axis=1)), 1.0 * kc.RBF()
    auto, near, exact = (
        kc.GaussianProcess(kernel, neighbors=m).fit(X, y) for m in ("auto", 2, None)
    )
    misled = kc.GaussianProcess(near.kernel_, near.noise_, False, trend="constant")
    assert misled.fit(X, y).log_marginal_likelihood_ < exact.log_marginal_likelihood_ - 30
    assert auto.log_marginal_likelihood_ > exact.log_marginal_likelihood_ - 3


@pytest.mark.parametrize("retuned_rows", [0, 6000])
def test_data_without_noise_get_error_bars_that_cover(retuned_rows, monkeypatch):
    monkeypatch.setattr(_tuning, "_MOST_RETUNED_ROWS", retuned_rows)
    X, new = np.split(np.random.default_rng(0).random((2600, 2)), [2100])
    mean, std = kc.GaussianProcess(kc.RBF()).fit(X, np.exp(X.sum(axis=1))).predict(new, True)
    assert np.mean(np.abs(mean - np.exp(new.sum(axis=1))) < 2 * std) > 0.9


@pytest.mark.filterwarnings("ignore:The covariance matrix is singular", "ignore:The search stopped")
def test_a_polish_that_cannot_start_keeps_what_the_search_has_found():
    X = np.random.default_rng(0).random((400, 2))
    model = kc.GaussianProcess(noise=0, neighbors=30).fit(X, np.sin(5 * X.sum(axis=1) / 2**0.5))
    assert model.log_marginal_likelihood_ > 4000


def test_progress_is_shown_while_it_conditions(capsys):
    kc.GaussianProcess(KERNEL, verbose=True).fit(*regression(2100, 2))
    assert "conditioning on 2,100 rows" in capsys.readouterr().err


def test_another_word_is_refused():
    with pytest.raises(ValueError, match='neighbors must be "auto", None or a count'):
        kc.GaussianProcess(neighbors="all").fit(*regression(20, 2))
