import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import sklearn.kernel_approximation
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError

import kernelcore as kc
from support import assert_close, normal, peak_bytes, regression

X, y = regression(4000)
TEST = normal(50, 4, seed=5)


@pytest.mark.parametrize(
    "params", [{}, {"kernel": "laplacian", "kernel_params": {"gamma": 0.1}}, {"kernel": "sigmoid"}]
)
def test_nystroem_gives_the_features_of_scikit_learn(params):
    ours = kc.Nystroem(n_components=30, random_state=1, **params).fit(X)
    theirs = sklearn.kernel_approximation.Nystroem(n_components=30, random_state=1, **params).fit(X)
    assert np.array_equal(ours.component_indices_, theirs.component_indices_)
    assert_close(ours.transform(X), theirs.transform(X), 1e-10)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


def approximation_error(features, points):
    Z = features.fit_transform(points).astype(float)
    return np.abs(Z @ Z.T - kc.gram(points.astype(float), kernel=features.kernel)).max()


def test_pivoted_centres_find_a_small_cluster():
    points = np.r_[0.1 * X[:490], 10 + 0.1 * X[:10]]
    assert (
        approximation_error(kc.Nystroem(n_components=50, centers="pivoted", random_state=0), points)
        < 1e-2
    )


@pytest.mark.parametrize("size", [1e-4, 1, 1e4])
def test_repeated_centres_in_float32(size):
    points, kernel = X[:60].astype("f4"), size * kc.RBF(3.0)
    once = approximation_error(kc.Nystroem(kernel, centers=points), points)
    thrice = approximation_error(kc.Nystroem(kernel, centers=np.tile(points, (3, 1))), points)
    assert max(once, thrice) < 1e-4 * size


@pytest.mark.parametrize("centers", ["uniform", "pivoted"])
def test_a_precomputed_kernel(centers):
    K, rows = kc.RBF(2.0)(X[:300]), kc.RBF(2.0)(TEST, X[:300])
    options = {"n_components": 20, "centers": centers, "random_state": 0}
    for make, method in ((kc.Nystroem, "transform"), (kc.NystroemRidge, "predict")):
        plain, stored = (
            make(kernel=kernel, **options).fit(data, y[:300])
            for kernel, data in ((kc.RBF(2.0), X[:300]), ("precomputed", K))
        )
        assert_close(getattr(stored, method)(rows), getattr(plain, method)(TEST), 1e-12)


@pytest.mark.parametrize("count", [40_000, 40_001])
@pytest.mark.parametrize(
    "kernel",
    [
        kc.RBF([1, 2, 3, 4]),
        kc.Matern(2.0, 0.5),
        kc.Matern(2.0, 2.2),
        kc.Laplacian(4.0),
        kc.RationalQuadratic(2.0, 0.5),
    ],
    ids=repr,
)
def test_fourier_features_estimate_the_kernel(kernel, count):
    features = kc.RandomFourierFeatures(kernel, count, random_state=0)
    assert approximation_error(features, X[:20]) < 4 / count**0.5
    assert len(features.get_feature_names_out()) == count


def test_fourier_features_of_sparse_rows_follow_the_fitted_state():
    features, rows = kc.RandomFourierFeatures("rbf", 7), scipy.sparse.csr_array(TEST)
    for training in (X, X + 3):
        stored = pickle.dumps(features.fit(training))
        assert_close(features.transform(rows), features.transform(TEST), 1e-13)
        assert pickle.dumps(features) == stored
    features.frequencies_ *= 2
    assert_close(features.transform(rows), features.transform(TEST), 1e-13)


def least_squares(kernel, centres, alpha, targets, weights, intercept):
    """Predictions by an orthogonal factorisation of the stacked, whitened problem."""
    L = np.linalg.cholesky(kernel(centres))

    def features(points):
        whitened = scipy.linalg.solve_triangular(L, kernel(centres, points), lower=True).T
        return np.c_[whitened, np.full(len(points), intercept)]

    root, m = np.sqrt(weights), len(centres)
    A = np.r_[root[:, None] * features(X), alpha**0.5 * np.eye(m, m + 1)]
    return features(TEST) @ np.linalg.lstsq(A, np.r_[root * targets, np.zeros(m)], rcond=None)[0]


@pytest.mark.native
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("kernel", "m"), [(kc.Matern(), 30), (kc.RBF(2.0), 450)])
def test_nystroem_ridge_keeps_its_digits(kernel, m, intercept):
    weights, targets, alphas = np.arange(len(X)) % 3, np.c_[y, y**2 + 100], [0.3, 1e-5]
    model = kc.NystroemRidge(alphas, kernel, centers=X[:m], fit_intercept=intercept)
    predictions = model.fit(X, targets, weights).predict(TEST)
    for k, alpha in enumerate(alphas):
        expected = least_squares(kernel, X[:m], alpha, targets[:, k], weights, intercept)
        assert_close(predictions[:, k], expected, 1e-6)


def test_with_every_row_as_a_centre_it_is_kernel_ridge():
    train, targets = np.tile(X[:100], (2, 1)), y[:200]
    model = kc.NystroemRidge(0.1, random_state=0).fit(train, targets)
    ridge = kc.KernelRidge(0.1, kernel="rbf", gamma=model.gamma_, fit_intercept=True)
    expected = ridge.fit(train, targets).predict(TEST)
    assert_close(model.predict(TEST), expected, 1e-9)
    assert_close(model.function_(TEST) + model.intercept_, expected, 1e-9)
    flat = kc.NystroemRidge(kernel="linear").fit(0 * train, targets)
    assert_close(flat.predict(TEST), np.full(len(TEST), targets.mean()), 1e-14)


def test_a_memmap_is_streamed(tmp_path):
    """It is read in blocks of 2²² entries, which here are 16,384 rows."""
    samples, targets = regression(130_000, 256)
    samples = samples.astype("f2")
    np.save(tmp_path / "X.npy", samples)
    on_disk = np.load(tmp_path / "X.npy", "r+")
    model = kc.NystroemRidge(n_components=50, random_state=0)
    expected = model.fit(samples, targets).predict(samples)
    assert np.array_equal(on_disk, samples)  # Its pages now count as resident already.
    assert peak_bytes(lambda: model.fit(on_disk, targets).predict(on_disk)) < 0.3 * 8 * samples.size
    assert np.array_equal(model.predict(on_disk), expected)
    on_disk[32_771, 1] = np.nan
    with pytest.raises(ValueError, match=r"X\[32768:\] has 1 NaN, first at row 3"):
        model.fit(on_disk, targets)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (kc.NystroemRidge(centers="kmeans"), "centers must be one of"),
        (kc.NystroemRidge(centers=X[:5, :2]), "centers has 2 features and X has 4"),
        (kc.NystroemRidge(n_components=0), "n_components must be at least 1"),
        (kc.NystroemRidge(kernel=kc.Sigmoid()), "not positive semi-definite"),
        (kc.Nystroem(kc.RBF(), gamma=1), "go with a kernel's name"),
        (kc.RandomFourierFeatures("linear"), "kernel must be RBF"),
    ],
)
def test_bad_arguments_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X) if hasattr(model, "predict") else model.transform(X)


@pytest.mark.native
@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 4e-7), (np.float64, 1e-12)])
@pytest.mark.parametrize(("n", "d", "count"), [(1, 1, 1), (200, 7, 387), (97, 300, 10)])
def test_fourier_features_follow_their_formula(n, d, count, dtype, tolerance, form):
    points = (5 * normal(n, d) * (normal(n, d, seed=1) > 0)).astype(dtype)
    model = kc.RandomFourierFeatures(kc.RBF(), count, random_state=0).fit(form(points))
    angles = (points.astype(np.longdouble) - points[0]) @ model.frequencies_.T + model._phase
    expected = np.c_[np.cos(angles), np.sin(angles)][:, :count] * (2 / count) ** 0.5
    features = model.transform(form(points))
    assert features.dtype == dtype
    assert_close(features, expected, tolerance)
