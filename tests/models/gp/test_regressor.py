"""`GaussianProcessRegressor` against scikit-learn's."""

import inspect

import numpy as np
import pytest
import sklearn.gaussian_process
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from catalogue import catalogue, every_kernel, points
from process_kernels import WHITE, C, Doubled, every_process_kernel
from support import assert_close, differences, in_new_process, normal, peak_bytes, regression

# `Doubled` has a wrong diagonal.
pytestmark = pytest.mark.filterwarnings("ignore:Predicted variances smaller than 0")

X, NEW = points(60, 3), points(9, 3, seed=1)
y = 5 + np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.2 * normal(60)
TARGETS = {"vector": y, "column": y[:, None], "three": np.c_[y, 9 * np.cos(y), np.full(60, 2.0)]}
KERNEL = C(2.0) * sk.RBF([1.0, 2.0, 3.0]) + WHITE(0.1)


def both(*arguments, **options):
    makers = kc.GaussianProcessRegressor, sklearn.gaussian_process.GaussianProcessRegressor
    return [make(*arguments, **options) for make in makers]


def assert_same_forecasts(ours, theirs, samples, tolerance):
    assert_close(ours.predict(samples), theirs.predict(samples), tolerance)
    for spread in ({"return_std": True}, {"return_cov": True}):
        for pair in zip(*(m.predict(samples, **spread) for m in (ours, theirs)), strict=True):
            assert_close(*pair, tolerance)


@pytest.mark.parametrize("name", ["GaussianProcessRegressor", "GaussianProcessClassifier"])
def test_arguments_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(m, name)) for m in (kc, sklearn.gaussian_process))
    expected = dict(theirs.parameters)
    jobs = inspect.Parameter("n_jobs", inspect.Parameter.KEYWORD_ONLY, default=None)
    expected.setdefault("n_jobs", jobs)  # The regressor has it from scikit-learn 1.10 on.
    found = [
        p.replace(annotation=p.empty) for p in ours.parameters.values() if p.name != "neighbors"
    ]
    assert found == list(expected.values())


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("normalize_y", [False, True])
@pytest.mark.parametrize("alpha", [1e-10, np.array([0.1]), np.linspace(0.1, 1, 60)], ids=np.size)
def test_attributes_and_shapes(target, normalize_y, alpha):
    models = both(KERNEL, alpha=alpha, normalize_y=normalize_y, optimizer=None)
    ours, theirs = (model.fit(X, target) for model in models)
    names = "X_train_ y_train_ alpha_ L_ log_marginal_likelihood_value_ _y_train_mean _y_train_std"
    for name in names.split():
        assert_close(getattr(ours, name), getattr(theirs, name), 1e-11)
    assert ours.kernel_ == KERNEL
    assert ours.kernel_ is not KERNEL
    for samples in (NEW, NEW[:1]):
        assert_same_forecasts(ours, theirs, samples, 1e-11)
    assert_close(ours.sample_y(NEW, 4, 7), theirs.sample_y(NEW, 4, 7), 1e-8)


@pytest.mark.native
@every_process_kernel
def test_the_likelihood_and_its_gradient(kernel):
    ours, theirs = (m.fit(X, TARGETS["three"]) for m in both(kernel, alpha=2.0, optimizer=None))
    theta = kernel.theta + 0.1 * normal(kernel.n_dims)
    value, gradient = ours.log_marginal_likelihood(theta, eval_gradient=True)
    assert value == pytest.approx(theirs.log_marginal_likelihood(theta), 1e-11)
    assert value == pytest.approx(ours.log_marginal_likelihood(theta), 1e-13)
    # Some of scikit-learn's own gradients are rough differences.
    expected = differences(theirs.log_marginal_likelihood, theta)
    assert gradient == pytest.approx(expected, rel=1e-6, abs=1e-6)
    assert ours.kernel_ == kernel
    assert_same_forecasts(ours, theirs, NEW, 1e-9)


@every_process_kernel
def test_the_gradient_on_hundreds_of_rows(kernel):
    A, b = points(410, 3), normal(410)
    ours, theirs = (m.fit(A, b) for m in both(kernel, alpha=20.0, optimizer=None))
    value, gradient = ours.log_marginal_likelihood(kernel.theta, eval_gradient=True)
    assert value == pytest.approx(theirs.log_marginal_likelihood(), 1e-11)
    expected = differences(ours.log_marginal_likelihood, kernel.theta)
    assert gradient == pytest.approx(expected, rel=1e-5, abs=1e-5)


@every_kernel
def test_our_kernels_have_a_theta_too(name):
    kernel, A = catalogue(5)[name] + 0.5, points(60, 5)
    model = kc.GaussianProcessRegressor(kernel, alpha=5.0, optimizer=None).fit(A, y)
    process = kc.GaussianProcess(kernel, 5.0, optimize=False).fit(A, y)
    assert model.kernel_ == kernel
    assert_close(model.predict(A, return_std=True), process.predict(A, return_std=True), 1e-12)
    starts = []
    model.set_params(optimizer=lambda cost, theta, bounds: (starts.append(theta) or theta, 0))
    value, gradient = model.fit(A, y).log_marginal_likelihood(starts[0], eval_gradient=True)
    assert value == pytest.approx(process.log_marginal_likelihood_, 1e-11)
    expected = differences(model.log_marginal_likelihood, starts[0])
    assert gradient == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(
    "kernel", [None, KERNEL, 1.0 * Doubled() + WHITE(), sk.DotProduct() ** 2 + WHITE()], ids=str
)
@pytest.mark.parametrize("restarts", [0, 2])
@pytest.mark.filterwarnings("ignore:The optimal value found .* is close to the specified")
def test_the_search_ends_where_scikit_learns_does(kernel, restarts):
    options = {"alpha": 0.01, "normalize_y": True, "n_restarts_optimizer": restarts}
    ours, theirs = both(kernel, random_state=3, **options)
    ours.fit(X, y)
    theirs.set_params(kernel=kernel or C() * sk.RBF()).fit(X, y)  # Older releases fix the default.
    assert type(ours.kernel_) is type(theirs.kernel_)
    assert_close(ours.kernel_.theta, theirs.kernel_.theta, 1e-4)
    assert_same_forecasts(ours, theirs, NEW, 1e-4)


def test_our_kernels_are_tuned_alike():
    ours, theirs = both(1.0 * sk.Matern([1.0] * 3), alpha=0.04, normalize_y=True)
    ours.set_params(kernel=1.0 * kc.Matern([1.0] * 3), n_restarts_optimizer=1, random_state=0)
    assert_close(
        ours.fit(X, y).kernel_.k2.length_scale, theirs.fit(X, y).kernel_.k2.length_scale, 1e-3
    )


@pytest.mark.filterwarnings("ignore:lbfgs failed")  # Rounding may end its last line search.
def test_on_many_rows_the_quicker_climb_reaches_the_optimum_of_l_bfgs_b():
    A = normal(1000, 4)
    b = np.sin(A[:, 0]) + A[:, 1] * A[:, 2] / 3 + 0.1 * normal(1000)

    def plain(cost, theta, bounds):
        end = minimize(cost, theta, method="L-BFGS-B", jac=True, bounds=bounds)
        return end.x, end.fun

    model = kc.GaussianProcessRegressor(1.0 * kc.Matern([1.0] * 4, 2.5), alpha=0.01)
    quick = model.fit(A, b).log_marginal_likelihood()
    slow = model.set_params(optimizer=plain).fit(A, b).log_marginal_likelihood()
    assert quick == pytest.approx(slow, abs=0.02)


def test_an_optimiser_gets_what_scikit_learn_gives_it():
    seen = []

    def optimiser(cost, theta, bounds):
        seen.append(np.r_[theta, bounds.ravel(), cost(theta, eval_gradient=False), cost(theta)[1]])
        return theta + 0.1, cost(theta + 0.1)[0]

    kernel = C(2.0, (0.1, 9)) * sk.RBF([1.0] * 3, (0.2, 5)) + WHITE(0.1, "fixed")
    options = {"optimizer": optimiser, "n_restarts_optimizer": 2, "random_state": 0}
    ours, theirs = (m.fit(X, y) for m in both(kernel, **options))
    assert_close(seen[:3], seen[3:], 1e-11)
    assert_close(ours.kernel_.theta, theirs.kernel_.theta, 1e-14)


@pytest.mark.parametrize("kernel", [None, KERNEL, Doubled()], ids=str)
@pytest.mark.parametrize("n_targets", [None, 1, 3])
def test_the_prior(kernel, n_targets):
    ours, theirs = both(kernel, n_targets=n_targets)
    assert_same_forecasts(ours, theirs, NEW, 1e-13)
    assert_close(ours.sample_y(NEW, 3), theirs.sample_y(NEW, 3), 1e-8)
    with pytest.raises(NotFittedError):
        ours.predict_gradient(NEW)


def test_edits_of_the_fitted_kernel_take_effect():
    ours, theirs = (m.fit(X, y) for m in both(KERNEL, optimizer=None))
    for model in (ours, theirs):
        model.predict(NEW, return_std=True)
        model.kernel_.set_params(k2__noise_level=0.0)
    assert_same_forecasts(ours, theirs, NEW, 1e-10)
    ours.fit(X, y).log_marginal_likelihood(np.zeros(5), clone_kernel=False)
    assert ours.kernel_.theta.tolist() == [0] * 5 != KERNEL.theta.tolist()


def test_a_kernel_on_text():
    class Letters(sk.GenericKernelMixin, sk.Kernel):
        def __init__(self):
            pass

        def __call__(self, X, Y=None, eval_gradient=False):
            K = np.array(
                [[len(set(a) & set(b)) for b in (X if Y is None else Y)] for a in X], float
            )
            return (K, np.empty((*K.shape, 0))) if eval_gradient else K

        def diag(self, X):
            return self(X).diagonal()

        def is_stationary(self):
            return False

    words, scores = ["kernel", "core", "process", "colonel"], [1.0, 0.2, -1.0, 0.8]
    ours, theirs = (m.fit(words, scores) for m in both(1.0 * Letters(), alpha=0.1))
    assert_same_forecasts(ours, theirs, ["kennel", "press"], 1e-6)


@pytest.mark.parametrize(
    "tasks", [np.arange(60)[:, None] % 3, [i % 3 for i in range(60)]], ids=type
)
def test_a_kernel_that_looks_up_whole_numbers(tasks):
    class Lookup(sk.GenericKernelMixin, sk.DotProduct):
        def __call__(self, X, Y=None):
            return (np.eye(3) + 1)[np.ix_(X.ravel(), (X if Y is None else Y).ravel())]

        def diag(self, X):
            return self(X).diagonal()

    ours, theirs = (m.fit(tasks, y) for m in both(Lookup() * 2.0, alpha=0.1, optimizer=None))
    assert_same_forecasts(ours, theirs, tasks[:4], 1e-10)


def test_what_subclasses_override_is_used():
    class Hasty:
        def _constrained_optimization(self, obj_func, initial_theta, bounds):
            near = np.c_[initial_theta - 0.1, initial_theta + 0.1]
            return super()._constrained_optimization(obj_func, initial_theta, near)

    class Penalised:
        def log_marginal_likelihood(self, theta=None, eval_gradient=False, clone_kernel=True):
            value, slope = super().log_marginal_likelihood(theta, True, clone_kernel)
            return value - 9 * theta @ theta, slope - 18 * theta

    for mixin in (Hasty, Penalised):
        ours, theirs = (type("Own", (mixin, type(m)), {})(KERNEL).fit(X, y) for m in both())
        assert_close(ours.kernel_.theta, theirs.kernel_.theta, 1e-5)


def test_a_model_may_be_put_together_from_attributes():
    ours, theirs = both(KERNEL, normalize_y=True, optimizer=None)
    for name in ("kernel_", "X_train_", "alpha_", "L_", "_y_train_mean", "_y_train_std"):
        setattr(ours, name, getattr(theirs.fit(X, y), name))
    assert_same_forecasts(ours, theirs, NEW, 1e-11)


def test_the_mean_needs_no_factor_and_copies_no_coefficients():
    model = kc.GaussianProcessRegressor(KERNEL, optimizer=None).fit(X, normal(len(X), 3000))
    expected = model.predict(NEW[:1])
    del model.L_
    assert peak_bytes(lambda: model.predict(NEW[:1])) < model.alpha_.nbytes / 4
    assert np.array_equal(model.predict(NEW[:1]), expected)


@in_new_process
def test_a_fit_holds_one_matrix():
    A, b = regression(900)
    model = kc.GaussianProcessRegressor(1.0 * sk.RBF([1.0] * 4) + WHITE())
    model.set_params(optimizer=lambda cost, theta, bounds: (theta, cost(theta)[0]))
    assert peak_bytes(lambda: model.fit(A, b)) < 1.2 * 8 * 900**2


def test_a_bound_that_holds_is_reported():
    with pytest.warns(ConvergenceWarning, match="length_scale is close to the specified upper"):
        kc.GaussianProcessRegressor(sk.RBF(0.1, (0.1, 0.2)), alpha=0.1).fit(X, y)


def test_a_singular_matrix():
    model, copies = kc.GaussianProcessRegressor(sk.DotProduct(), optimizer=None), np.ones((9, 1))
    model.fit(copies, y[:9]).set_params(alpha=0.0)
    value, gradient = model.log_marginal_likelihood([-800.0], eval_gradient=True)
    assert (value, gradient.tolist()) == (-np.inf, [0])
    with pytest.raises(np.linalg.LinAlgError, match="Raise alpha"):
        model.set_params(kernel=sk.RBF()).fit(copies, y[:9])
    assert model.kernel_ == sk.DotProduct()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"kernel": sk.RBF([1, 2])}, "2 entries and X has 3 features"),
        ({"kernel": sk.CompoundKernel([sk.RBF()])}, "CompoundKernel"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": np.ones(4)}, r"alpha must have shape \(60,\)"),
        ({"optimizer": "newton"}, "optimizer must be one of"),
        ({"n_targets": 2}, "n_targets"),
        ({"n_restarts_optimizer": -1}, "n_restarts_optimizer"),
        ({"kernel": sk.RBF(1, (1, np.inf)), "n_restarts_optimizer": 1}, "bounds are finite"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kc.GaussianProcessRegressor(**options).fit(X, y)


def test_mistakes_after_a_fit_are_named():
    model = kc.GaussianProcessRegressor(KERNEL, optimizer=None).fit(X, y)
    with pytest.raises(RuntimeError, match="At most one"):
        model.predict(NEW, return_std=True, return_cov=True)
    with pytest.raises(ValueError, match="theta must hold a number for each"):
        model.log_marginal_likelihood([0.0])
    with pytest.raises(ValueError, match="Pass a theta"):
        model.log_marginal_likelihood(eval_gradient=True)
