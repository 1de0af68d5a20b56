import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import kernelcore as kc
from support import assert_close, normal, peak_bytes

X, TEST = normal(500, 5) * [1, 0.9, 0.7, 0.5, 0.3] + 0.3, normal(20, 5)


@pytest.mark.parametrize("solver", ["dense", "arpack", "randomized"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine", "sigmoid"])
def test_it_equals_scikit_learn(solver, kernel):
    params = {"kernel": kernel, "fit_inverse_transform": True, "alpha": 30}
    ours, theirs = kc.KernelPCA(4, eigen_solver=solver, **params), KernelPCA(4, **params)
    assert_close(ours.fit_transform(X), theirs.fit_transform(X), 1e-10)
    for name in ("eigenvalues_", "eigenvectors_", "dual_coef_", "X_transformed_fit_", "gamma_"):
        assert_close(getattr(ours, name), getattr(theirs, name), 1e-10)
    scores = theirs.transform(TEST)
    assert_close(ours.transform(TEST), scores, 1e-10)
    assert_close(ours.inverse_transform(scores), theirs.inverse_transform(scores), 1e-10)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize(
    "kernel", [kc.RBF(1e-3), kc.RBF(0.2), kc.RBF(1e3), kc.Matern(nu=0.5), kc.Linear()], ids=repr
)
@pytest.mark.filterwarnings("ignore:The kernel sees no neighbours")
@pytest.mark.filterwarnings("ignore:The kernel is so wide")
def test_flat_clustered_and_low_rank_spectra(kernel):
    model, centre = (
        kc.KernelPCA(12, kernel=kernel, eigen_solver="arpack").fit(X),
        np.eye(500) - 0.002,
    )
    K, V = centre @ kernel(X) @ centre, model.eigenvectors_
    assert np.allclose(model.eigenvalues_, np.linalg.eigvalsh(K)[::-1][:12], rtol=1e-11, atol=1e-12)
    assert np.abs(K @ V - V * model.eigenvalues_).max() < 1e-11
    assert_close(V.T @ V, np.eye(12), 1e-13)


def test_signs_depend_on_neither_the_seed_nor_the_solver():
    grid = np.linspace(-1, 1, 401)[:, None]  # Its eigenvectors are even or odd.
    expected = kc.KernelPCA(4, kernel="rbf", eigen_solver="dense").fit_transform(grid)
    for seed in range(5):
        model = kc.KernelPCA(4, kernel="rbf", random_state=seed)
        assert_close(model.fit_transform(grid), expected, 1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_components_of_no_variance(dtype):
    points = X.astype(dtype)
    assert kc.KernelPCA().fit_transform(points).shape == (500, 5)
    assert kc.KernelPCA(kernel="precomputed").fit_transform(points @ points.T).shape == (500, 5)
    assert kc.KernelPCA(8, remove_zero_eig=True).fit_transform(points).shape == (500, 5)
    assert not kc.KernelPCA(8).fit(points).transform(TEST)[:, 5:].any()
    assert kc.KernelPCA().fit(np.ones((9, 5))).transform(TEST).shape == (20, 0)
    assert not kc.KernelPCA(2, kernel="rbf").fit_transform(np.ones((400, 5))).any()


def test_a_linear_kernel_far_from_the_origin():
    points = np.round(64 * X) / 64
    far = kc.KernelPCA(3).fit(points + 1.7e9).transform(points + 1.7e9)
    assert_close(far, kc.KernelPCA(3).fit_transform(points), 1e-6)


def test_errors_and_warnings():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = kc.KernelPCA(3, kernel="rbf", max_iter=2).fit(X)
    with pytest.raises(NotFittedError, match="fit_inverse_transform=True"):
        model.inverse_transform(X[:, :3])
    with pytest.raises(ValueError, match="overflow float32"):
        kc.KernelPCA(2).fit(np.float32(1e20 * X))
    with pytest.raises(ValueError, match="negative eigenvalues"):
        kc.KernelPCA(kernel="sigmoid").fit(X)
    with pytest.raises(ValueError, match="applies the kernel to the components"):
        kc.KernelPCA(2, kernel=kc.RBF(np.ones(5)), fit_inverse_transform=True).fit(X)
    with pytest.raises(ValueError, match="not precomputed"):
        kc.KernelPCA(kernel="precomputed", fit_inverse_transform=True).fit(X @ X.T)


def test_a_few_components_need_no_matrix():
    model, points = kc.KernelPCA(5, kernel="rbf"), normal(6000, 4)
    assert peak_bytes(lambda: model.fit(points)) < 0.1 * 8 * 6000**2


@pytest.mark.parametrize(("copies", "count"), [(30, 40), (12, 10), (20, 17)])
def test_an_eigenvalue_with_more_copies_than_a_block_has_rows(copies, count):
    rotation = np.linalg.qr(np.c_[np.ones(700), normal(700, 699)])[0][:, 1:]
    spectrum = np.r_[np.ones(copies), np.linspace(0.9, 0, 699 - copies)]
    model = kc.KernelPCA(count, kernel="precomputed", eigen_solver="arpack")
    assert_close(model.fit(rotation * spectrum @ rotation.T).eigenvalues_, spectrum[:count], 1e-12)


def test_many_components_of_a_flat_spectrum():
    points = normal(900, 30)
    dense, iterated = (
        kc.KernelPCA(70, kernel="rbf", eigen_solver=solver).fit_transform(points)
        for solver in ("dense", "randomized")
    )
    assert_close(iterated, dense, 1e-8)


def test_all_linear_components_of_tall_data_need_no_matrix():
    points = normal(200_000, 3) * [1, 2, 3]
    singular = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    assert_close(kc.KernelPCA().fit(points).eigenvalues_, singular**2, 1e-12)
