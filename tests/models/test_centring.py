"""With an intercept, a kernel's linear terms give the same model wherever the origin is."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import is_classifier

import kernelcore as kc
from calls import output
from support import assert_close, regression

X, y = regression(90)
X = np.round(64 * X) / 64  # Adding the offset rounds nothing.
MODELS = {
    "SVC": lambda kernel: kc.SVC(kernel=kernel, tol=1e-9, decision_function_shape="ovo"),
    "SVR": lambda kernel: kc.SVR(kernel=kernel, tol=1e-9),
    "KernelRidge": lambda kernel: kc.KernelRidge(kernel=kernel, fit_intercept=True),
    "KernelRidgeCV": lambda kernel: kc.KernelRidgeCV([1.0], kernel, fit_intercept=True),
    "KernelMachine": lambda kernel: kc.KernelMachine(kernel=kernel, fit_intercept=True),
    "KernelLogisticRegression": lambda kernel: kc.KernelLogisticRegression(kernel=kernel),
    "GaussianProcess": lambda kernel: kc.GaussianProcess(kernel, 0.1, False, trend="constant"),
    "KernelPCA": lambda kernel: kc.KernelPCA(2, kernel=kernel),
}
KERNELS = [
    kc.Linear(),
    1.0 * kc.Linear(),
    kc.Polynomial(1, 0.5, 3),
    2 * (kc.Linear().on([0, 2]) + kc.RBF()) + 1,
]


def fitted(make, kernel, samples):
    model = make(kernel)
    return model.fit(samples, np.digitize(y, [0, 1]) if is_classifier(model) else y)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_far_from_the_origin(make, kernel, form):
    expected = output(fitted(make, "precomputed", kernel(X)), kernel(X))
    model = fitted(make, kernel, form(X + 1e9))
    for test_form in (np.asarray, csr_array):
        assert_close(output(model, test_form(X + 1e9)), expected, 1e-5)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("centers", ["uniform", "pivoted"])
def test_enough_centres_give_the_exact_fit_far_from_the_origin(centers, kernel, form):
    count = len(X) if kernel is KERNELS[-1] else 5
    model = kc.NystroemRidge(1.0, kernel, count, centers, random_state=0).fit(form(X + 1e9), y)
    expected = kc.KernelRidge(kernel=kernel, fit_intercept=True).fit(X, y).predict(X)
    assert_close(model.predict(form(X + 1e9)), expected, 1e-5)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("name", ["SVR", "KernelRidge", "KernelMachine", "GaussianProcess"])
def test_an_outlier_in_the_first_row_is_not_the_origin(name, form):
    far, last = X + 1e6, np.roll(np.arange(len(X)), -1)
    far[0] = 1e6 + 3000
    kernel = kc.Linear() + kc.RBF()
    expected = MODELS[name]("precomputed").fit(kernel(far[last] - 1e6), y[last])
    model = MODELS[name](kernel).fit(form(far), y)
    assert_close(model.predict(far[1:]), expected.predict(kernel(X[1:], far[last] - 1e6)), 1e-5)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_as_many_centres_as_features_span_them_all(form):
    mostly_ones = np.c_[X[:, 1:], np.arange(len(X)) % 10 > 0]
    for samples in (X + 20, X + 1e9, mostly_ones):
        expected = kc.KernelRidge(kernel="linear", fit_intercept=True).fit(samples, y)
        for centers in ("pivoted", np.eye(X.shape[1])) if samples.max() < 1e9 else ("pivoted",):
            model = kc.NystroemRidge(1.0, "linear", X.shape[1], centers, random_state=0)
            model.fit(form(samples), y)
            assert_close(model.predict(samples), expected.predict(samples), 1e-5)


@pytest.mark.parametrize("offset", [2, 6])
def test_with_neighbours_no_offset_changes_a_process(offset):
    targets = X @ np.arange(X.shape[1]) + 0.1 * y
    model = kc.GaussianProcess(kc.Linear(), 0.01, False, trend="constant", neighbors=10)
    expected = model.fit(X[:70], targets[:70]).predict(X[70:])
    assert_close(model.fit(X[:70] + offset, targets[:70]).predict(X[70:] + offset), expected, 1e-8)


ALL_MODELS = MODELS | {
    "NystroemRidge": lambda kernel: kc.NystroemRidge(1.0, kernel, 9, random_state=0)
}


@pytest.mark.parametrize(
    "name", ["SVR", "KernelRidge", "KernelRidgeCV", "NystroemRidge", "KernelMachine"]
)
def test_the_attributes_refer_to_the_true_origin(name):
    model = fitted(ALL_MODELS[name], KERNELS[-1], X + 100)
    assert_close(model.function_(X + 100) + model.intercept_, model.predict(X + 100), 1e-7)


def one_and_a_wave(X):
    return np.c_[np.full(len(X), 3.0), np.sin(X[:, 1] % 1)]


@pytest.mark.parametrize("trend", ["constant", one_and_a_wave])
def test_all_that_a_process_says_far_from_the_origin(trend):
    def says(offset):
        model = kc.GaussianProcess(KERNELS[-1], 0.1, False, trend=trend)
        model.fit(X[:60] + offset, y[:60]).update(X[60:80] + offset, y[60:80])
        said = [*model.predict(X[80:] + offset, return_cov=True)]
        if trend == "constant":
            said += model.predict_gradient(X[80:] + offset, return_std=True)
        return model, said

    for near, far in zip(says(0)[1], says(1e8)[1], strict=True):
        assert_close(far, near, 1e-9)
    model, (mean, *_) = says(100)
    design = np.ones((10, 1)) if trend == "constant" else trend(X[80:])
    assert_close(model.function_(X[80:] + 100) + design @ model.trend_coef_, mean, 1e-8)


@pytest.mark.parametrize("options", [{}, {"neighbors": 20}, {"neighbors": 20, "exact_mean": True}])
def test_a_process_tunes_linear_terms_far_from_the_origin(options):
    targets = X @ np.arange(X.shape[1]) + 0.1 * y
    model = kc.GaussianProcess(kc.Linear() + kc.RBF(), **options)
    expected = model.fit(X - np.sort(X, axis=0)[len(X) // 2], targets).log_marginal_likelihood_
    assert model.fit(X + 5e6, targets).log_marginal_likelihood_ == pytest.approx(expected, abs=0.01)
    assert model.score(X + 5e6, targets) > 0.99


def test_float32_ridge_stays_float32():
    samples, targets = (X + 4096).astype("f4"), y.astype("f4")
    values = kc.KernelRidge(fit_intercept=True).fit(samples, targets).predict(samples)
    assert values.dtype == np.float32
    assert_close(values, kc.KernelRidge(fit_intercept=True).fit(X, y).predict(X), 1e-4)
