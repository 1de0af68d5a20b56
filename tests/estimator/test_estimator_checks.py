"""scikit-learn's own checks, for every estimator."""

import warnings

from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelcore as kc

ESTIMATORS = [
    kc.KernelRidge(),
    kc.KernelRidge(kernel=kc.RBF(3.0), fit_intercept=True),
    kc.KernelRidge(kernel="precomputed"),
    kc.TaylorFeatures(kc.RBF(30.0), 2),
    kc.TaylorFeatures("poly"),
    kc.KernelRidge(kernel="rbf", solver="cg"),
    kc.NystroemRidge(),
    kc.NystroemRidge(kernel=kc.RBF(3.0), fit_intercept=False),
    kc.Nystroem(n_components=1),
    kc.Nystroem(centers="pivoted"),
    kc.RandomFourierFeatures("rbf"),
    kc.KernelRidgeCV(),
    kc.KernelRidgeCV(kernel=["linear", kc.RBF(3.0)], fit_intercept=False),
    kc.GaussianProcess(),
    kc.GaussianProcess(kc.Matern(3.0), 0.1, False, neighbors=8, exact_mean=True, trend="constant"),
    kc.GaussianProcessRegressor(),
    kc.GaussianProcessClassifier(),
    kc.GaussianProcessClassifier(kc.RBF(), optimizer=None),
    kc.KernelPCA(),
    kc.KernelPCA(2, kernel="rbf", fit_inverse_transform=True),
    kc.KernelDensity(),
    kc.KernelDensity(bandwidth="loo", kernel="exponential", rtol=1e-12),
    kc.KernelMachine(),
    kc.KernelLogisticRegression(),
    kc.SVC(),
    kc.SVC(probability=True, gamma=0.5, tol=1e-12),
    kc.NuSVC(nu=0.3, gamma=2.0, tol=1e-10),
    kc.SVC(kernel="precomputed", tol=1e-12),
    *(make(gamma=0.5, tol=1e-12) for make in (kc.SVC, kc.SVR, kc.NuSVR, kc.OneClassSVM)),
]
WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]


def expected_failures(estimator):
    """Most are checks that scikit-learn's own class fails too."""
    failures = {}
    if estimator.get_params().get("tol") == 1e-3 or isinstance(estimator, kc.OneClassSVM):
        reason = "the default tol is looser than the check, or it labels points on the boundary"
        failures = dict.fromkeys(WEIGHT_CHECKS, reason)
    if getattr(estimator, "probability", False):
        failures = dict.fromkeys(WEIGHT_CHECKS, "a repeated row can fall into two folds")
    if isinstance(estimator, kc.GaussianProcess) and estimator.optimize:
        failures = dict.fromkeys(WEIGHT_CHECKS, "equal copies of a row say that there is no noise")
    if isinstance(estimator, kc.NuSVC):
        failures["check_class_weight_classifiers"] = "class_weight has no effect"
    if isinstance(estimator, kc.SVC) and estimator.kernel == "precomputed":
        failures["check_classifiers_one_label_sample_weights"] = "its matrix is not symmetric"
    return failures


# The checks fit noise and degenerate data on purpose. Each warning that this rightly draws is
# allowed for the classes that give it. One about a solver that fell short is allowed for none.
NO_NEIGHBOURS = "The kernel sees no neighbours"
ALLOWED_WARNINGS = {
    kc.GaussianProcess: "The fit is no likelier than noise|.* ended at a default bound",
    kc.GaussianProcessRegressor: "The optimal value found .* is close to the specified",
    kc.KernelRidgeCV: "The best alpha.* edge of the grid",
    kc.NuSVC: "At this nu the margin is too narrow",
    kc.Nystroem: "n_components > n_samples",
    kc.SVC: NO_NEIGHBOURS,
}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator(estimator, check):
    with warnings.catch_warnings():
        if allowed := ALLOWED_WARNINGS.get(type(estimator)):
            warnings.filterwarnings("ignore", allowed)
        if estimator.get_params().get("kernel") == "precomputed":
            warnings.filterwarnings("ignore", "The kernel matrix .* is singular or indefinite")
        check(estimator)
