"""Fits that succeed, but not as the user meant, say so."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer

import kernelcore as kc
from calls import GENERAL, MODELS, fit, output
from support import assert_close, regression

X, y = regression(60)
CANCER = load_breast_cancer(return_X_y=True)
NOT_NYSTROEM = {name: model for name, model in MODELS.items() if name != "Nystroem"}
TAKE_NAMES = {name: model for name, model in MODELS.items() if "gamma" in model.get_params()}


@pytest.mark.parametrize("model", NOT_NYSTROEM.values(), ids=NOT_NYSTROEM)
def test_arguments_beside_a_kernel_object_are_named(model):
    ignored = {"gamma": 50, "degree": 2, "coef0": 7, "kernel_params": {"gamma": 1}}
    for name in ignored.keys() & model.get_params().keys():
        with pytest.warns(UserWarning, match=f"^{name}=.* will be ignored") as caught:
            changed = fit(clone(model).set_params(**{name: ignored[name]}), X, y)
        assert caught[0].filename.endswith("calls.py")
        assert np.array_equal(output(changed, X), output(fit(model, X, y), X))


@pytest.mark.parametrize(
    "model",
    [
        kc.GaussianProcess(gamma=50),
        kc.TaylorFeatures(kc.RBF(), 2, gamma=50),
        kc.SVR(kernel=kc.RBF().__call__, gamma=50),
        kc.KernelRidgeCV([1], [kc.RBF(), kc.Matern()], gamma=50),
    ],
    ids=repr,
)
def test_gamma_beside_other_kernels(model):
    with pytest.warns(UserWarning, match="gamma=50 will be ignored"):
        model.fit(X, y)


def test_gamma_may_be_meant_for_another_candidate():
    model = kc.KernelRidgeCV([1], [kc.RBF(1e3), "rbf"], gamma=0.3).fit(X, y)
    assert model.kernel_ == "rbf"


@pytest.mark.parametrize("kernel", [kc.Matern(), 2 * kc.RBF() + 1], ids=repr)
@pytest.mark.parametrize("model", (GENERAL | {"Nystroem": kc.Nystroem()}).values(), ids=GENERAL)
def test_a_kernel_that_sees_no_neighbours(model, kernel):
    with pytest.warns(UserWarning, match='no neighbours.*StandardScaler.*gamma="scale"'):
        fit(clone(model).set_params(kernel=kernel), *CANCER)


def test_the_default_gamma_on_unscaled_features_and_the_way_out():
    with pytest.warns(UserWarning, match="no neighbours"):
        kc.KernelLogisticRegression().fit(*CANCER)
    assert kc.KernelLogisticRegression(gamma="scale").fit(*CANCER).score(*CANCER) > 0.9


@pytest.mark.parametrize("model", TAKE_NAMES.values(), ids=TAKE_NAMES)
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_gamma_follows_a_rule_in_every_model(model, form):
    samples = 7 * X * (X > -1)
    for rule, gamma in (("scale", 1 / (4 * samples.var())), ("auto", 1 / 4)):
        samples = samples / 7 if rule == "auto" else samples
        by_rule, by_number = (
            output(fit(clone(model).set_params(kernel="rbf", gamma=g), form(samples), y), X)
            for g in (rule, gamma)
        )
        assert_close(by_rule, by_number, 1e-6)


def test_the_rule_counts_the_rows_of_positive_weight_and_all_blocks():
    import dask.array as da

    weights, samples = np.arange(60) % 3, X * np.arange(60)[:, None]
    gamma = 1 / (4 * samples[weights > 0].var())
    for make, given in [
        (kc.KernelRidge, samples),
        (kc.NystroemRidge, da.from_array(samples, chunks=(25, 4))),
    ]:
        by_rule, by_number = (make(kernel="rbf", gamma=g) for g in ("scale", gamma))
        values = [model.fit(given, y, weights).predict(samples) for model in (by_rule, by_number)]
        assert_close(*values, 1e-7)
    assert kc.KernelPCA(kernel="rbf", gamma="scale").fit(X).gamma_ == pytest.approx(0.25 / X.var())
