import numpy as np
import pytest
import sklearn.svm
from scipy.sparse import csr_array, csr_matrix
from sklearn.exceptions import ConvergenceWarning

import kernelcore as kc
from support import assert_close, normal, regression

X, y = regression(150)
TEST = normal(60, 4, seed=5)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))
FOUR = np.array(["d", "a", "c", "b"])[np.searchsorted(np.quantile(y, [0.25, 0.5, 0.75]), y)]
CASES = [
    ("SVC", y > 0.5),
    ("SVC", FOUR),
    ("NuSVC", y > 0.5),
    ("NuSVC", FOUR),
    ("SVR", y),
    ("NuSVR", y),
    ("OneClassSVM", None),
]
every_machine = pytest.mark.parametrize(("name", "target"), CASES, ids=[name for name, _ in CASES])


def values(model, points):
    return getattr(model, "decision_function", model.predict)(points)


@every_machine
@pytest.mark.parametrize(
    ("params", "weights"),
    [
        ({}, None),
        ({"gamma": "auto"}, WEIGHTS),
        ({"kernel": "poly", "coef0": 1, "degree": 3}, WEIGHTS),
    ],
)
def test_gives_the_model_of_libsvm(name, target, params, weights):
    ours, theirs = (
        getattr(m, name)(tol=1e-9, **params).fit(X, target, weights) for m in (kc, sklearn.svm)
    )
    theirs_params = theirs.get_params() | {"probability": False}  # Or "deprecated", which means so.
    assert ours.get_params().items() <= theirs_params.items()
    assert_close(values(ours, TEST), values(theirs, TEST), 1e-4)  # LIBSVM's cache is float32.
    for attribute in ("support_", "n_support_", "support_vectors_", "shape_fit_", "fit_status_"):
        assert np.array_equal(getattr(ours, attribute), getattr(theirs, attribute))
    assert_close(ours.dual_coef_, theirs.dual_coef_, 2e-3)
    assert_close(ours.intercept_, theirs.intercept_, 1e-4)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 5, "c": 0.2}])
def test_class_weights_and_pairwise_values(class_weight):
    params = {"class_weight": class_weight, "decision_function_shape": "ovo", "tol": 1e-9}
    labels = np.where(np.arange(150) < 30, "a", FOUR)
    ours, theirs = (m.SVC(**params).fit(X, labels) for m in (kc, sklearn.svm))
    assert_close(ours.decision_function(TEST), theirs.decision_function(TEST), 1e-5)
    assert np.array_equal(ours.class_weight_, theirs.class_weight_)


@every_machine
def test_every_way_of_giving_a_kernel(name, target):
    def make(**params):
        return getattr(kc, name)(tol=1e-10, **params)

    sparse, weights = X * (X > -0.5), np.arange(150) % 3
    named = make().fit(sparse, target, weights)
    assert np.all(weights[named.support_] > 0)
    kernel = kc.RBF((2 * sparse[weights > 0].var()) ** 0.5)
    for model, train, test in [
        (make(), csr_array(sparse), csr_array(TEST)),
        (make(kernel=kernel), sparse, TEST),
        (make(kernel=kernel.__call__), sparse, TEST),
        (make(kernel="precomputed"), kernel(sparse), kernel(TEST, sparse)),
    ]:
        assert_close(values(model.fit(train, target, weights), test), values(named, TEST), 1e-7)


@every_machine
@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
def test_a_linear_kernel_has_weights(name, target, form):
    points = form(np.c_[X * (X > -1), X[:, 0] + 5])
    params = {"kernel": "linear", "tol": 1e-9} | ({"nu": 0.77} if name == "NuSVC" else {})
    ours, theirs = (getattr(m, name)(**params).fit(points, target) for m in (kc, sklearn.svm))
    assert_close(csr_array(ours.coef_).toarray(), csr_array(theirs.coef_).toarray(), 1e-4)
    assert_close(ours.intercept_, theirs.intercept_, 1e-4)
    assert not hasattr(getattr(kc, name)().fit(points, target), "coef_")


@pytest.mark.parametrize(("name", "target"), CASES[:3] + CASES[4:6])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_linear_kernel_far_from_the_origin(name, target, form):
    model, points = getattr(kc, name)(kernel="linear", tol=1e-8), np.round(64 * X) / 64
    near = values(model.fit(points, target), points)
    assert_close(values(model.fit(form(points + 1.7e9), target), points + 1.7e9), near, 1e-5)


@pytest.mark.native
@pytest.mark.parametrize(
    ("d", "params"),
    [
        (4, {}),
        (4, {"shrinking": False}),
        (120, {}),
        (120, {"cache_size": 22}),
        (120, {"cache_size": 1}),
    ],
)
def test_kkt_conditions_and_duality_gap_beyond_one_working_set(d, params):
    points, target = regression(2600, d)
    signs, C, tol = np.sign(target - 0.5), 3, 1e-6
    model = kc.SVC(C=C, tol=tol, **params).fit(points, signs)
    alpha = np.zeros(len(signs))
    alpha[model.support_] = model.dual_coef_[0] * signs[model.support_]
    margins = signs * model.decision_function(points)
    assert (alpha.min(), alpha.max() <= C, abs(alpha @ signs) < 1e-9) == (0, True, True)
    assert margins[alpha < C].min() >= 1 - tol
    assert margins[alpha > 0].max() <= 1 + tol
    square = model.function_.norm() ** 2
    primal, dual = square / 2 + C * np.maximum(1 - margins, 0).sum(), alpha.sum() - square / 2
    assert 0 <= primal - dual <= 1e-6 * primal


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_other_machines_beyond_one_working_set(name):
    points, target = regression(2200)
    target = target > 0.5 if name == "NuSVC" else target
    ours, theirs = (getattr(m, name)(tol=1e-7).fit(points, target) for m in (kc, sklearn.svm))
    assert_close(values(ours, TEST), values(theirs, TEST), 1e-5)


def test_many_classes_share_an_expensive_matrix():
    points, labels = normal(300, 150), np.arange(300) % 5
    ours, theirs = (m.SVC(tol=1e-8, break_ties=True).fit(points, labels) for m in (kc, sklearn.svm))
    assert_close(ours.decision_function(points), theirs.decision_function(points), 1e-6)


def test_ties_follow_the_decision_function():
    model, grid = kc.SVC(kernel="linear").fit(X, np.arange(150) % 4), 3 * normal(3000, 4)
    scores = model.decision_function(grid)
    votes = np.sort(np.round(scores))
    assert np.any(votes[:, -1] == votes[:, -2])
    assert np.array_equal(model.predict(grid), scores.argmax(axis=1))


@pytest.mark.parametrize(
    ("params", "scale", "message"),
    [
        ({"C": 1e12}, 1, "stalled"),
        ({}, [1e7, 1, 1e-3, 1], "stalled"),
        ({"max_iter": 5}, 1, "reached max_iter"),
    ],
)
def test_a_hopeless_problem_ends_and_warns(params, scale, message):
    with pytest.warns(ConvergenceWarning, match=message):
        model = kc.SVC(kernel="linear", **params).fit(X[:60] * scale, np.arange(60) % 2)
    assert model.fit_status_ == 1


def test_a_hard_margin():
    model = kc.SVC(C=np.inf, kernel="linear").fit([[0], [1], [5], [9]], [0, 0, 1, 1])
    assert_close(model.decision_function([[1], [5]]), [-1, 1], 1e-12)


def test_degenerate_data():
    flat = kc.SVR().fit(X, np.full(150, 7.0))
    assert len(flat.support_) == 0
    assert_close(flat.predict(TEST), np.full(60, 7.0), 1e-15)
    assert_close(
        kc.SVR(tol=1e-7).fit(X, y + 1e9).predict(X) - 1e9,
        kc.SVR(tol=1e-7).fit(X, y).predict(X),
        1e-5,
    )
    assert np.all(kc.SVC().fit(np.ones((9, 2)), np.arange(9) > 2).predict(np.ones((2, 2))))
    assert kc.SVC().fit(X, FOUR, FOUR != "c").classes_.tolist() == ["a", "b", "d"]
    assert kc.SVC(kernel="sigmoid").fit(X, y > 0.5).fit_status_ == 0


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (kc.SVC(), (X, 0 * y), "y has 1 class"),
        (kc.SVC(), (X, y), "Unknown label type"),
        (kc.SVC(), (X, FOUR[1:]), r"y must have shape \(150,\)"),
        (kc.SVC(C=0), (X, FOUR), "C must be finite and above 0"),
        (kc.SVC(gamma="big"), (X, FOUR), "gamma must be one of"),
        (kc.SVC(), (1e200 * X, FOUR), 'gamma="scale" needs the variance'),
        (kc.NuSVC(nu=0.9), (X, y > 1.5), "nu is infeasible"),
        (kc.OneClassSVM(nu=1.5), (X,), "nu must be at most 1"),
        (kc.SVR(), (X, X), "y should be a 1d array"),
    ],
)
def test_bad_arguments_are_named(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
