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


@pytest.mark.parametrize("name", ["SVR", "KernelRidge", "KernelRidgeCV", "KernelMachine"])
def test_the_attributes_refer_to_the_true_origin(name):
    model = fitted(MODELS[name], KERNELS[-1], X + 100)
    assert_close(model.function_(X + 100) + model.intercept_, model.predict(X + 100), 1e-7)


def test_float32_ridge_stays_float32():
    samples, targets = (X + 4096).astype("f4"), y.astype("f4")
    values = kc.KernelRidge(fit_intercept=True).fit(samples, targets).predict(samples)
    assert values.dtype == np.float32
    assert_close(values, kc.KernelRidge(fit_intercept=True).fit(X, y).predict(X), 1e-4)
