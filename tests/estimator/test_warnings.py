"""Fits that succeed, but not as the user meant, say so."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer

import kernelcore as kc
from calls import GENERAL, MODELS, fit, output
from support import assert_close, normal, regression

X, y = regression(60)
CANCER = load_breast_cancer(return_X_y=True)
NOT_NYSTROEM = {name: model for name, model in MODELS.items() if name != "Nystroem"}
NOT_PROCESSES = {name: model for name, model in GENERAL.items() if "Process" not in name}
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


def test_gamma_on_unscaled_features_and_the_way_out():
    with pytest.warns(UserWarning, match="no neighbours"):
        kc.KernelLogisticRegression(gamma="auto").fit(*CANCER)
    for gamma in (None, "scale"):
        assert kc.KernelLogisticRegression(gamma=gamma).fit(*CANCER).score(*CANCER) > 0.9


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", [kc.RBF(1e-3), kc.Laplacian(1e-3) + 5], ids=repr)
@pytest.mark.parametrize("jitter", [0, 1e-15])
def test_copies_of_a_row_are_not_its_neighbours(dtype, kernel, jitter):
    rows = np.repeat(np.arange(60), np.arange(60) % 4 + 2)
    samples = (X[rows] * (1 + jitter * normal(len(rows), 4))).astype(dtype)
    model, targets = kc.KernelRidge(kernel=kernel), y[rows].astype(dtype)
    with pytest.warns(UserWarning, match="no neighbours"):
        model.fit(samples, targets)
    model.fit(samples[rows < 12], targets[rows < 12])  # So few sites may lie apart on purpose.


@pytest.mark.parametrize("kernel", [kc.Matern(1e4), 2 * kc.RBF(1e4) ** 2 + 1], ids=repr)
@pytest.mark.parametrize("model", NOT_PROCESSES.values(), ids=NOT_PROCESSES)
@pytest.mark.filterwarnings("ignore:At this nu the margin", "ignore:The solver stalled")
def test_a_kernel_under_which_all_rows_look_alike(model, kernel):
    with pytest.warns(UserWarning, match="all rows look alike.*lower length_scale"):
        fit(clone(model).set_params(kernel=kernel), X, y)


@pytest.mark.parametrize("form", [np.asarray, np.float32, csr_array])
@pytest.mark.parametrize("unit", [1e-2, 1e-6, 1e-12])
def test_small_units_warn_despite_copies_and_an_outlier(unit, form):
    rows = np.r_[np.arange(60), np.ones(200, int)]
    samples = unit * X[rows]
    samples[0] *= 9999
    with pytest.warns(UserWarning, match="all rows look alike"):
        kc.KernelRidge(kernel="rbf").fit(form(samples), y[rows].astype(np.float32))


def test_the_warning_states_the_median_fall():
    fall = np.median(1 - np.exp(-1e-4 * pdist(X, "sqeuclidean")))
    with pytest.warns(UserWarning, match=f"by only {fall:.1g} of its peak"):
        kc.SVC(gamma=1e-4).fit(X, y > 0.5)


@pytest.mark.parametrize(
    "model",
    [
        kc.KernelRidge(1e-8),
        kc.KernelRidgeCV([1e-8]),
        kc.NystroemRidge(1e-8, n_components=30, random_state=0),
        kc.KernelMachine(penalty=1e-8),
        kc.KernelLogisticRegression(1e6),
        kc.SVC(C=1e7),
        kc.SVR(C=1e7),
    ],
    ids=repr,
)
def test_a_small_penalty_makes_up_for_a_wide_kernel(model):
    model = clone(model).set_params(kernel=kc.RBF(30.0))
    target = y > 0.5 if is_classifier(model) else y
    assert model.fit(X, target).score(X, target) > 0.8
    with pytest.warns(UserWarning, match="all rows look alike"):
        model.fit(X, target, sample_weight=np.full(60, 1e-8))


@pytest.mark.parametrize(
    ("kernel", "samples"),
    [
        (kc.RBF(2.0) + 1e4, X),
        (kc.RBF(1e4) + kc.Linear(), X),
        (kc.RBF(1e4) * kc.Linear(), X),
        (kc.RBF(), np.ones((60, 4))),
        (kc.RBF(), 0.3 + 1e-16 * X),
        (kc.RBF(2.0), np.r_[X[:25], np.zeros((35, 4))]),
        (kc.RBF().on(0), np.c_[np.arange(60) % 10 == 0, X]),
    ],
    ids=["level", "sum", "product", "constant", "rounding", "copies", "unread columns"],
)
def test_rows_that_look_alike_for_another_reason_draw_no_warning(kernel, samples):
    kc.KernelRidge(100, kernel=kernel).fit(samples, y)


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
