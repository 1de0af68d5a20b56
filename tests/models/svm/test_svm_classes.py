"""Many classes, votes, probabilities, and the attributes that scikit-learn's classifiers have."""

import pickle

import numpy as np
import pytest
import sklearn.svm
from scipy.optimize import minimize
from scipy.sparse import csr_array, csr_matrix, issparse
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import _ovr_decision_function

import kernelcore as kc
from support import assert_close, normal, peak_bytes

pytestmark = pytest.mark.native


def blobs(n, d, classes):
    labels = np.arange(n) % classes
    return normal(classes, d, seed=1)[labels] + normal(n, d), labels


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("classes", [3, 40])
def test_each_pair_is_that_of_libsvm(classes, kernel, form):
    X, y = blobs(200, 6, classes)
    X, test = form(X + 3), form(normal(700, 6) + 3)
    params = {"kernel": kernel, "tol": 1e-8, "decision_function_shape": "ovo"}
    ours, theirs = (module.SVC(**params).fit(X, y) for module in (kc, sklearn.svm))
    values = ours.decision_function(test)
    assert_close(values, theirs.decision_function(test), 1e-3)
    scores = ours.set_params(decision_function_shape="ovr").decision_function(test)
    assert_close(scores, _ovr_decision_function(values < 0, -values, classes), 1e-14)
    assert np.array_equal(ours.predict(test), scores.argmax(axis=1))
    if kernel == "linear":
        assert_close(csr_array(test @ ours.coef_.T).toarray() + ours.intercept_, values, 1e-12)


def test_hundreds_of_classes_take_little_memory():
    X, y = blobs(900, 20, 300)
    model = kc.SVC(kernel="linear").fit(X, y)
    assert peak_bytes(lambda: model.predict(X[:1])) < 3e6
    assert model.score(X, y) == 1


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("make", [kc.SVC, kc.NuSVC, kc.SVR, kc.OneClassSVM])
def test_coef_is_read_only(make, form):
    X, y = blobs(60, 4, 2)
    model = make(kernel="linear").fit(form(X), y)
    before, coef = model.predict(X), model.coef_
    weights = coef.data if issparse(coef) else coef[0]
    with pytest.raises(ValueError, match="read-only"):
        weights /= 2
    if issparse(coef):
        coef.data = 0 * coef.data
    assert np.array_equal(model.predict(X), before)


@pytest.mark.parametrize("form", [csr_matrix, csr_array])
def test_sparse_attributes_have_the_types_of_scikit_learn(form):
    from sklearn import decomposition, kernel_approximation, kernel_ridge

    X, y = blobs(120, 4, 2)
    for module, name, attributes in [
        (sklearn.svm, "SVC", ["support_vectors_", "dual_coef_", "coef_"]),
        (sklearn.svm, "SVR", ["support_vectors_", "dual_coef_", "coef_"]),
        (kernel_ridge, "KernelRidge", ["X_fit_"]),
        (decomposition, "KernelPCA", ["X_fit_"]),
        (kernel_approximation, "Nystroem", ["components_"]),
    ]:
        ours, theirs = (getattr(m, name)(kernel="linear").fit(form(X), y) for m in (kc, module))
        for attribute in attributes:
            assert type(getattr(ours, attribute)) is type(getattr(theirs, attribute)), attribute


@pytest.mark.parametrize("break_ties", [False, True])
@pytest.mark.parametrize("X", [[[-1.0], [1.0]], [[1.0], [-1.0]], [[-1.0], [1.0], [9.0]]])
def test_a_decision_of_zero_goes_as_in_scikit_learn(X, break_ties):
    ours, theirs = (
        module.SVC(kernel="linear", break_ties=break_ties).fit(X, range(len(X)))
        for module in (kc, sklearn.svm)
    )
    assert ours.predict([[0.0]]) == theirs.predict([[0.0]])
    assert_close(ours.decision_function([[0.0]]), theirs.decision_function([[0.0]]), 1e-9)


def test_a_row_on_the_boundary_is_an_outlier_as_in_scikit_learn():
    for module in (kc, sklearn.svm):
        model = module.OneClassSVM(kernel="linear").fit([[1.0], [1.0]])
        assert (model.decision_function([[1.0]]), model.predict([[1.0]])) == (0, -1)


def platt(values, is_first, weights):
    first, second = (w.sum() ** 2 / (w @ w) for w in (weights[is_first], weights[~is_first]))
    targets = np.where(is_first, (first + 1) / (first + 2), 1 / (second + 2))

    def loss(theta):
        z = theta[0] * values + theta[1]
        slopes = weights * (targets - expit(-z))
        return weights @ (np.logaddexp(0, z) - (1 - targets) * z), [slopes @ values, slopes.sum()]

    return minimize(loss, [0, 0], jac=True, options={"gtol": 1e-10}).x


@pytest.mark.parametrize("heaviest", [1, 4])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_each_sigmoid_fits_five_folds_of_its_pair(name, heaviest):
    X, y = blobs(153, 3, 3)
    params, weights = {"gamma": 0.3, "tol": 1e-9}, np.geomspace(1, heaviest, len(y))
    model = getattr(kc, name)(probability=True, random_state=4, **params).fit(X, y, weights)
    order = np.lexsort([np.random.default_rng(4).permutation(len(y)), y])
    for pair, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        rows, values = order[np.isin(y[order], (first, second))], np.empty(len(y))
        for fold in range(5):
            out = rows[fold::5]
            rest = np.setdiff1d(rows, out)
            machine = getattr(sklearn.svm, name)(**params)
            machine.fit(X[rest], y[rest] == first, weights[rest])
            values[out] = machine.decision_function(X[out])
        expected = platt(values[rows], y[rows] == first, weights[rows])
        assert_close([model.probA_[pair], model.probB_[pair]], expected, 1e-3)


@pytest.mark.parametrize("model", [kc.SVC(), kc.NuSVC(nu=0.19)], ids=repr)
def test_probabilities_follow_the_weights(model):
    y = np.repeat([0, 1], 600)
    X = normal(1200, 1) + 2.5 * y[:, None]
    model.set_params(kernel="linear", probability=True, random_state=0)
    model.fit(X, y, np.where(y, 1.0, 9.0))
    # Midway between the classes their densities are equal, so the odds are those of the weights.
    assert model.predict_proba([[1.25]])[0, 1] == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_table_of_counts_gives_the_probabilities_of_its_cases(kernel):
    doses = np.linspace(-2, 2, 9)
    hits = np.rint(40 * expit(1.5 * doses)).astype(int)
    X, y, counts = np.tile(doses, 2)[:, None], np.repeat([1, 0], 9), np.r_[hits, 40 - hits]
    model = kc.SVC(kernel=kernel, probability=True, random_state=0)
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_proba(X)
    assert np.abs(model.fit(X, y, counts).predict_proba(X) - expected).max() < 0.12


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    "sizes", [(1, 1), (1, 3), (2, 2), (4, 30), (5, 5), (6, 9), (1, 2, 3), (6,) * 5, (11,) * 5]
)
def test_on_few_rows_each_favours_its_own_class(sizes, kernel):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 9.0 * y[:, None] + 0.5 * normal(len(y), 2)
    for seed in range(5):
        for model in (kc.SVC(kernel=kernel), kc.NuSVC(kernel=kernel, nu=0.2)):
            model.set_params(probability=True, random_state=seed).fit(X, y)
            assert np.array_equal(model.predict_proba(X).argmax(axis=1), y)


def test_probabilities_never_fall_as_the_decision_value_rises():
    slopes = [
        kc.SVC(probability=True, random_state=0).fit(normal(20, 2, seed=seed), [0, 1] * 10).probA_
        for seed in range(10)
    ]
    assert np.max(slopes) == 0  # On noise, some held-out values point the wrong way.


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_probabilities_couple_those_of_the_pairs(classes):
    (X, y), test = blobs(210, 3, classes), normal(20, 3)
    model = kc.SVC(probability=True, decision_function_shape="ovo", random_state=0).fit(X, y)
    values = model.decision_function(test).reshape(20, -1) * (-1 if classes == 2 else 1)
    probabilities = model.predict_proba(test)
    for row, found in zip(expit(-model.probA_ * values - model.probB_), probabilities, strict=True):
        # Wu, Lin and Weng's second method minimises Σ (r_ji p_i - r_ij p_j)² where Σ p = 1.
        r = np.zeros((classes, classes))
        r[np.triu_indices(classes, 1)] = row
        r += np.tril(1 - r.T, -1)
        system = np.ones((classes + 1, classes + 1))
        system[:-1, :-1], system[-1, -1] = np.diag((r**2).sum(axis=0)) - r * r.T, 0
        assert_close(found, np.linalg.solve(system, np.eye(classes + 1)[-1])[:-1], 1e-5)
    assert np.array_equal(model.predict_log_proba(test), np.log(probabilities))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(test), probabilities)
    assert np.mean(model.predict_proba(X).argmax(axis=1) == model.predict(X)) > 0.85


def test_probabilities_exist_only_on_request_and_leave_the_machine_alone():
    X, y = blobs(60, 3, 3)
    plain, calibrated = kc.SVC().fit(X, y), kc.SVC(probability=True).fit(X, y)
    assert np.array_equal(plain.decision_function(X), calibrated.decision_function(X))
    assert not hasattr(plain, "predict_proba")
    assert not hasattr(kc.SVC(probability="deprecated").fit(X, y), "predict_proba")
    assert plain.probA_.shape == plain.probB_.shape == (0,)
    with pytest.raises(NotFittedError, match="needs a fit with probability=True"):
        plain.set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="probability must be one of"):
        kc.SVC(probability="yes").fit(X, y)
    with pytest.raises(ValueError, match="no class_weight may be 0"):
        kc.SVC(probability=True, class_weight={0: 0}).fit(X, y)


def test_probabilities_with_a_class_of_one_row():
    X, y = blobs(31, 3, 2)
    y[-1] = 2
    probabilities = kc.SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)
    assert probabilities.min() > 0
    assert_close(probabilities.sum(axis=1), np.ones(31), 1e-14)
