"""The search on hills whose tops are known, and what it does where a likelihood fails."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from kernelcore._runtime.errors import Infeasible
from kernelcore.kernels._parameters import Declared, Parameter
from kernelcore.models.gp._evidence import DenseEvidence
from kernelcore.optimise._climb import Climb, End
from kernelcore.optimise._detail import details
from kernelcore.optimise._objective import Objective, Point
from kernelcore.optimise._search import Search
from kernelcore.optimise._space import Space
from kernelcore.optimise._spectrum import likely_periods
from support import normal, regression

CURVATURE = np.array([[40.0, 15], [15, 8]])
NEAR, FAR = np.array([0.5, -0.5]), np.array([6.0, 5.0])
both_methods = pytest.mark.parametrize("is_informed", [True, False], ids=["curvature", "L-BFGS-B"])


class Hills(Objective):
    """The highest of some parabolic hills, each given by its height and its top."""

    size, least_gain = 100, 1e-9

    def __init__(self, is_informed, *hills, bounds=None, wall=np.inf):
        self.space = Space({"both": Declared(Parameter(), np.ones(2))}, bounds)
        self.is_informed, self.hills, self.wall, self.refusals = is_informed, hills, wall, 0

    def informed(self, theta):
        if theta[0] > self.wall:
            self.refusals += 1
            raise Infeasible("This is beyond the wall.")
        gaps = [(height, top - theta) for height, top in self.hills]
        # The information is wrong, as an estimate would be.
        points = [
            Point(theta, h - g @ CURVATURE @ g / 2, CURVATURE @ g, np.eye(2)) for h, g in gaps
        ]
        return max(points, key=lambda point: point.value)

    sloped = informed

    def value(self, theta):
        return self.informed(theta).value


class Grid:
    scaling, flat = np.zeros(2), -np.inf
    scales_wholly, has_noise, has_leads = False, True, False

    def starts(self, likeliest):
        return (np.array([a, b], float) for a in range(-8, 9, 3) for b in range(-8, 9, 3))

    def finer(self, theta):
        return iter(())

    def distance(self, a, b):
        return np.abs(a - b).max()


def top_of(hills):
    return Climb(hills, hills.space.start).advance(1e-9, 200, lambda *_: True).end.point.theta


@both_methods
def test_a_climb_reaches_its_top_or_the_best_point_on_a_bound(is_informed):
    assert top_of(Hills(is_informed, (0, FAR))) == pytest.approx(FAR, abs=1e-3)
    bounded = Hills(is_informed, (0, np.array([3.0, -4])), bounds={"both": (1e-9, np.exp(2))})
    assert top_of(bounded) == pytest.approx([2, -4 + 15 / 8], abs=1e-3)


@both_methods
def test_a_climb_backs_away_from_a_wall(is_informed):
    hills = Hills(is_informed, (0, np.array([0.3, 0.1])), wall=0.35)
    hills.size = 1  # L-BFGS-B's first step is then a whole stride.
    assert top_of(hills) == pytest.approx([0.3, 0.1], abs=1e-3)
    assert hills.refusals


@both_methods
@pytest.mark.parametrize("levels", [1, 2, 3])
def test_the_search_leaves_the_hill_of_its_start(is_informed, levels):
    hills = [Hills(is_informed, (0, NEAR), (0.5, FAR)) for _ in range(levels)]
    assert Search(hills, Grid(), 200).run().point.theta == pytest.approx(FAR, abs=1e-3)


def test_more_rows_overrule_a_sample():
    levels = [Hills(True, (3, NEAR), (0, FAR)), Hills(True, (0, NEAR), (9, FAR))]
    assert Search(levels, Grid(), 200).run().point.theta == pytest.approx(FAR, abs=1e-3)


@pytest.mark.parametrize(("height", "expected"), [(0.9, NEAR), (1.1, FAR)])
def test_a_leading_optimiser_is_overruled_only_by_a_clear_gain(height, expected):
    hills = Hills(True, (0, NEAR), (height, FAR))
    search = Search([hills], Grid(), 200, lead=lambda start: End(hills.informed(NEAR)))
    assert search.run().point.theta == pytest.approx(expected, abs=1e-3)


def test_a_restart_finds_a_hill_that_no_screened_start_shows():
    hills, guide = Hills(True, (0, NEAR), (5, FAR)), Grid()
    guide.starts = lambda likeliest: iter([NEAR])
    assert Search([hills], guide, 200).run().point.value == pytest.approx(0, abs=1e-6)
    assert Search([hills], guide, 200, [FAR + 1]).run().point.value == pytest.approx(5)


def test_a_likelihood_that_exists_nowhere_has_no_end():
    assert Search([Hills(True, (0, NEAR), wall=-99)], Grid(), 200).run() is None


def test_indefinite_steps_and_starts_do_not_end_the_fit(monkeypatch):
    outcomes, evaluate = [], DenseEvidence.informed

    def spy(*arguments):
        outcomes.append(False)
        result, outcomes[-1] = evaluate(*arguments), True
        return result

    monkeypatch.setattr(DenseEvidence, "informed", spy)
    X, y = regression(120, 3)
    model = kc.GaussianProcess(kc.Sigmoid(0.3, 0.1) + kc.RBF(), 1e-3).fit(X, y)
    assert False in outcomes[outcomes.index(True) :]
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(
    "make", [kc.GaussianProcess, kc.GaussianProcessRegressor, kc.GaussianProcessClassifier]
)
@pytest.mark.parametrize("error", [ValueError, np.linalg.LinAlgError, OverflowError])
def test_an_error_in_a_users_kernel_reaches_the_user(make, error):
    class Faulty(sk.RBF):
        def __call__(self, X, Y=None, eval_gradient=False):
            if self.length_scale < 10:
                raise error("a fault of the user's")
            return super().__call__(X, Y, eval_gradient)

    x = np.linspace(0, 10, 60)[:, None]
    with pytest.raises(error, match="a fault of the user's"):
        make(Faulty(30.0) + sk.WhiteKernel(0.1)).fit(x, np.sign(np.sin(x[:, 0] + 0.1)))


@pytest.mark.parametrize(
    ("make", "fixed"),
    [
        (kc.GaussianProcess, {"bounds": {"amplitude": "fixed", "noise": "fixed"}}),
        (kc.GaussianProcessRegressor, {}),
    ],
)
def test_a_search_that_cannot_move_says_so(make, fixed):
    class Stuck(sk.RBF):
        """It is indefinite everywhere but at its start."""

        def __call__(self, X, Y=None, eval_gradient=False):
            result = super().__call__(X, Y, eval_gradient)
            if abs(self.length_scale - 0.3) > 1e-12:
                (result[0] if eval_gradient else result)[:] -= 1e9
            return result

    with pytest.warns(ConvergenceWarning, match="could not move"):
        make(Stuck(0.3), **fixed).fit(*regression(40, 2))


@pytest.mark.parametrize("period", [0.013, 0.21, 0.7])
@pytest.mark.parametrize("is_even", [True, False])
def test_the_spectrum_shows_a_period_beside_a_slope(period, is_even):
    t = np.linspace(0, 1, 600) if is_even else np.random.default_rng(0).random(600)
    values = np.sin(2 * np.pi * t / period) + 9 * t + 0.5 * normal(600)
    periods = likely_periods(1.7e9 + 1e4 * t, values) / 1e4
    assert np.abs(1 / periods - 1 / period).min() < 0.2  # In cycles across the span.


def test_the_spectrum_offers_the_period_below_a_stronger_harmonic():
    t = np.linspace(0, 50, 900)
    periods = likely_periods(t, np.sin(4 * np.pi * t / 3.3))
    assert np.abs(periods / 3.3 - 1).min() < 0.01
    assert not likely_periods(np.arange(90) % 3.0, normal(90)).size


@pytest.mark.parametrize("cycles", [[0, 40, 0, 0], [3, 0, 0, 4]])
def test_errors_show_the_columns_and_the_scale_of_a_wave(cycles):
    columns, units = np.random.default_rng(0).random((4, 600)), np.array([1, 1e3, 1, 1e-3])
    noise = normal(1, 600) * np.exp(columns[2] * 3) / 10  # Its changing size is no detail.
    assert not [*details(units[:, None] * columns, 0.8 * units, noise)]
    errors = noise + np.sin(2 * np.pi * np.dot(cycles, columns))
    found = max(details(units[:, None] * columns, 0.8 * units, errors), key=lambda own: own.score)
    assert found.columns.tolist() == np.flatnonzero(cycles).tolist()
    assert (found.widths / units[found.columns] * max(cycles)) == pytest.approx(0.35, abs=0.2)
