"""The models that take their kernel's width from the samples, and fit an intercept, by default."""

import pickle

import dask.array as da
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.preprocessing import normalize

import kernelcore as kc
from calls import fit, output
from support import TESTS, assert_close, normal, regression

X, y = regression(120)
MODELS = [
    kc.KernelRidgeCV(),
    kc.NystroemRidge(random_state=0),
    kc.KernelMachine(),
    kc.KernelLogisticRegression(),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)
every_form = pytest.mark.parametrize("form", [np.asarray, csr_array])

# Under a rough kernel, these targets are best interpolated.
may_interpolate = pytest.mark.filterwarnings("ignore:The best alpha, 1e-06")


def gamma_of(samples, weights=None):
    model = kc.NystroemRidge(n_components=5, random_state=0)
    return model.fit(samples, np.zeros(samples.shape[0]), weights).gamma_


@every_model
@every_form
@may_interpolate
def test_the_width_follows_the_median_distance_in_the_kernels_metric(model, form):
    samples = np.abs(X) * (X > -1)
    euclidean = np.median(pdist(samples))
    manhattan = np.median(pdist(samples, "cityblock"))
    chi2 = np.median(-additive_chi2_kernel(samples)[np.triu_indices(len(X), 1)])
    expected = {
        "rbf": (2 / euclidean**2, euclidean / 2),
        "laplacian": (1 / manhattan, manhattan),
        "chi2": (1 / chi2, None),
        "matern": (None, euclidean / 2),
        "poly": (1 / 4, None),
    }
    for name, width in expected.items():
        fitted = fit(clone(model).set_params(kernel=name), form(samples), y)
        for actual, wanted in zip((fitted.gamma_, fitted.length_scale_), width, strict=True):
            assert actual == (None if wanted is None else pytest.approx(wanted, rel=1e-12))
        assert (fitted.gamma, fitted.kernel_params) == (None, None)


@every_model
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "matern", "chi2"])
@pytest.mark.parametrize("unit", [1e-100, 1e-6, 1e6, 1e100])
@may_interpolate
def test_the_unit_of_the_samples_does_not_matter(model, kernel, unit):
    model, samples = clone(model).set_params(kernel=kernel), X + 5
    expected = output(fit(model, samples, y), samples)
    assert_close(output(fit(model, unit * samples, y), unit * samples), expected, 1e-6)


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_nor_do_offsets_in_the_samples_and_the_target(model):
    samples = np.round(1024 * X) / 1024
    expected = fit(model, samples, y).predict(samples)
    moved = fit(model, samples + 1.7e9, y + 1e6).predict(samples + 1.7e9)
    assert_close(moved - 1e6, expected, 1e-6)


def test_unit_vectors_of_many_features_are_told_apart():
    labels = np.arange(600) % 10
    samples = normalize(0.3 * normal(10, 500)[labels] + normal(600, 500))
    model = kc.KernelLogisticRegression().fit(samples[:300], labels[:300])
    assert model.predict_proba(samples[300:]).max(axis=1).min() > 0.12
    assert model.score(samples[300:], labels[300:]) > 0.98


@every_form
@pytest.mark.parametrize("n", [50, 3000])
def test_weights_and_copies_only_decide_which_rows_there_are(form, n):
    samples, counts = normal(n, 6) * (normal(n, 6, seed=1) > -1), np.arange(n) % 4
    counts[1] = 10 * n
    expected = gamma_of(samples[counts > 0])
    assert expected == pytest.approx(2 / np.median(pdist(samples[counts > 0])) ** 2, rel=0.1)
    assert gamma_of(form(samples.repeat(counts, axis=0))) == pytest.approx(expected, rel=1e-12)
    samples[counts == 0] = 9999
    assert gamma_of(form(samples), counts) == pytest.approx(expected, rel=1e-12)


@every_form
def test_rounding_errors_and_a_constant_column_count_for_nothing(form):
    near_copies = X[0] * (1 + 2e-16 * np.sign(normal(2000, 4)))
    for samples in (np.r_[X, near_copies], np.c_[X, np.full(len(X), 1e20)]):
        assert gamma_of(form(samples)) == pytest.approx(gamma_of(X), rel=1e-12)


def test_a_sentinel_and_float32_barely_move_it():
    samples = X.copy()
    samples[3, 1] = 9999
    assert gamma_of(samples) == pytest.approx(gamma_of(X), rel=0.05)
    assert gamma_of(X.astype(np.float32)) == pytest.approx(gamma_of(X), rel=1e-6)


@every_form
@pytest.mark.parametrize("levels", [[0.1, 0.7], [0.1, 0.2, 0.5], [0, 0.1, 0.2, 0.3, 0.9]])
def test_nor_do_they_among_few_distinct_rows(form, levels):
    distinct = np.array(levels)[:, None]
    samples, expected = distinct.repeat(9, axis=0), 2 / np.median(pdist(distinct)) ** 2
    for more in (samples.astype(np.float32), [[9999]], [[9999], [-9999]]):
        assert gamma_of(form(np.r_[samples, more])) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
@pytest.mark.parametrize("n", [2, 7, 30, 55, 81, 120])
@pytest.mark.parametrize(
    "form", [np.ones_like, lambda X: csr_array(0 * X), lambda X: 1 + 5e-17 * X]
)
def test_rows_that_are_all_the_same_give_the_mean(model, n, form):
    samples = form(X[:n])
    fitted = fit(model, samples, y[:n])
    assert fitted.gamma_ == 1 / 4
    assert_close(fitted.predict(samples), np.full(n, y[:n].mean()), 1e-7)


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
@pytest.mark.parametrize("level", [0.1, 0.7, 1e6 / 3])
def test_a_constant_target_is_the_intercept(model, level):
    assert_close(fit(model, X, 0 * y + level).predict(X + 9), 0 * y + level, 1e-12)


@every_model
@may_interpolate
def test_a_width_that_is_given_stands(model):
    def width(**params):
        fitted = fit(clone(model).set_params(**params), X, y)
        return fitted.gamma_, fitted.length_scale_

    assert width(gamma=0.125) == (0.125, 2)
    assert width(gamma="auto")[0] == 1 / 4
    assert width(kernel="matern", kernel_params={"length_scale": 3.0}) == (None, 3)
    assert width(kernel="matern", kernel_params={"nu": 2.5}) == width(kernel="matern")
    assert width(kernel=kc.RBF(2.0)) == (None, None)
    with pytest.raises(NotFittedError):
        _ = model.gamma_


@may_interpolate
def test_each_candidate_has_its_own_width():
    names = ["laplacian", "rbf", "matern"]
    errors = [kc.KernelRidgeCV(kernel=name).fit(1e3 * X, y).loo_mse_ for name in names]
    assert np.array_equal(kc.KernelRidgeCV(kernel=names).fit(1e3 * X, y).loo_mse_, errors)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_gamma_beyond_float64_is_refused(unit):
    with pytest.raises(ValueError, match=r"call for a gamma that is beyond.*Scale X"):
        gamma_of(unit * X)


def test_a_model_that_was_stored_without_a_width_reports_the_one_it_uses():
    stored = pickle.loads((TESTS / "stored" / "format-1.pickle").read_bytes())
    model, samples, _ = stored["multinomial"]
    assert model.gamma_ == 1 / samples.shape[1]


@pytest.mark.parametrize("form", [np.asarray, csr_array, da.from_array])
def test_the_scale_rule_ignores_origins_that_would_decide_it(form):
    def gamma_by_scale(samples):
        model = kc.NystroemRidge(gamma="scale", n_components=9, random_state=0)
        return model.fit(form(samples), normal(50)).gamma_

    places = np.c_[100 * normal(50, 2), np.arange(50) % 2, np.zeros(50)]
    near = places + np.array([300, 0, 0, 0])
    assert gamma_by_scale(near) == pytest.approx(1 / (4 * near.var()), rel=1e-12)
    far = places + np.array([5e5, 5e6, 0, 0])
    assert gamma_by_scale(far) == pytest.approx(1 / places.var(axis=0).sum(), rel=1e-9)
