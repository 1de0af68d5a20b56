"""A covariance between labels, and models in which each label is a variable of its own."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import kernelcore as kc
from kernelcore.engines._groups import Groups
from kernelcore.matrices._sources import KernelSource
from kernelcore.models.gp._observations import Observations
from kernelcore.models.gp._process import Process
from kernelcore.models.gp.inference._choice import inference_for
from kernelcore.models.gp.likelihoods._gaussian import Gaussian
from processes import evidence_of
from support import assert_close, both_dtypes, differences, normal
from surveys import held_out, kriged, two_variables

PLACES = kc.Matern().on(["x", "y"])
B = np.array([[9, -1400], [-1400, 25e4]])
TRUE = kc.Matern(2e3).on(["x", "y"]) * kc.Coregional.from_covariance(B, ["heat", "altitude"]).on(
    "variable"
)
NOISE = {"heat": 0.04, "altitude": 400}


def error(model, new, truth):
    return np.sqrt(np.mean((model.predict(new) - truth) ** 2))


@pytest.mark.native
@both_dtypes
def test_entries_come_from_the_table_and_unseen_labels_stand_alone(dtype):
    table = np.array([[4, -1, 0.5], [-1, 1, 0], [0.5, 0, 1]])
    kernel = kc.Coregional.from_covariance(table, [7, -2, 30])
    whole = np.block([[table, np.zeros((3, 2))], [np.zeros((2, 3)), 2 * np.eye(2)]])
    rows = np.random.default_rng(0).integers(5, size=450)
    X = np.array([7, -2, 30, 8, 99], dtype)[rows, None]
    assert_close(kernel(X), whole[np.ix_(rows, rows)], 1e-7)
    assert_close(kernel(X[:3], X), whole[np.ix_(rows[:3], rows)], 1e-7)
    assert_close(kernel.diag(X), whole[rows, rows], 1e-7)
    assert np.array_equal(kc.Coregional()(X), kc.Categorical()(X))
    assert eval(repr(kernel), vars(kc)) == kernel


@pytest.mark.native
@pytest.mark.parametrize(
    ("d", "neighbours", "noise"), [(2, None, 1), (2, 12, 1), (2, 12, 1e-3), (6, 12, 1)]
)
def test_the_slopes_of_a_sum_of_products_with_a_noise_for_each_label(d, neighbours, noise):
    labels = np.arange(90) % 9 % 5
    X = np.c_[normal(90, d), labels]
    X[81:] = X[:9]
    full = kc.Coregional(None, range(5), np.arange(1.0, 6), 0.5 * normal(10))
    low = kc.Coregional(1, range(5), np.full(5, 0.3), normal(5))
    places = list(range(d))
    kernel = kc.Matern(2.0).on(places) * full.on(d) + kc.Matern(0.7, 0.5).on(places) * low.on(d)
    process = Process(
        KernelSource(kernel), Gaussian(noise * np.linspace(0.5, 2, 5), 1.0, Groups(labels, 5))
    )
    evidence = evidence_of(
        inference_for(Observations.of(X, normal(90)), process, neighbours), process
    )
    theta = evidence.space.start
    moves = normal(3, len(theta))
    expected = differences(lambda steps: evidence.value(theta + steps @ moves), np.zeros(3))
    assert_close(moves @ evidence.informed(theta).slope, expected, 1e-5)


def test_given_parameters_give_the_cokriging_equations():
    frame, y, new, _ = two_variables(20, 40, 9)
    model = kc.GaussianProcess(TRUE, NOISE, False, outputs="variable", trend="linear")
    model.fit(frame[:55], y[:55]).update(frame[55:], y[55:])
    places = np.r_[frame[["x", "y"]], new[["x", "y"]]] - [5e5, 6e6]
    kinds = np.r_[np.zeros(20, int), np.ones(40, int), np.zeros(9, int)]
    C = kc.Matern(2e3)(places) * B[np.ix_(kinds, kinds)] + np.diag(np.take([0.04, 400], kinds))
    P = np.hstack([np.c_[np.ones(69), places / 1e4] * (kinds == own)[:, None] for own in (1, 0)])
    mean, covariance = kriged(C, P, y, np.arange(60), np.arange(60, 69))
    found = model.predict(new, return_cov=True, include_noise=True)
    assert_close(found[0], mean, 1e-9)
    assert_close(found[1], covariance, 1e-9)
    assert_close(
        model.predict_interval(new)[:, 1],
        mean + 1.95996398454 * np.sqrt(covariance.diagonal()),
        1e-9,
    )
    heat, expected = (
        model.cross_validate().outputs["heat"],
        held_out(C[:60, :60], P[:60], y, np.arange(60)),
    )
    assert_close([heat.mean, heat.std], np.array(expected)[:, :20], 1e-9)
    coef = np.linalg.solve(
        P[:60].T @ np.linalg.solve(C[:60, :60], P[:60]), P[:60].T @ np.linalg.solve(C[:60, :60], y)
    )
    assert np.allclose(model.trend_coef_[1:3], coef.reshape(2, 3).T[1:] / 1e4, rtol=1e-7)
    slopes = differences(
        lambda move: model.predict(new.assign(x=new.x + move[0], y=new.y + move[1])), [0, 0], 0.1
    )
    assert_close(model.predict_gradient(new)[:, :2], slopes, 1e-6)


@pytest.mark.parametrize(
    ("kernel", "neighbors"), [(None, None), (PLACES, 20), (PLACES + PLACES, 20)]
)
def test_a_cheap_variable_halves_the_error_of_a_dear_one(kernel, neighbors):
    frame, y, new, truth = two_variables(30, 400, 200, correlation=-0.98)
    model = kc.GaussianProcess(kernel, outputs="variable", neighbors=neighbors).fit(frame, y)
    alone = kc.GaussianProcess(PLACES).fit(frame[:30], y[:30])
    assert error(model, new, truth) < 0.5 * error(alone, new, truth)
    assert 200 < model.noise_["altitude"] < 800
    mean, std = model.predict(new, return_std=True)
    assert 0.6 < np.std((truth - mean) / std) < 2


def test_a_scarce_variable_finds_neighbours_of_its_own_kind():
    frame, y, new, _ = two_variables(40, 1200, 100, correlation=-0.93)
    near, exact = (
        kc.GaussianProcess(
            TRUE, NOISE, False, outputs="variable", trend="constant", neighbors=m
        ).fit(frame, y)
        for m in (30, None)
    )
    near._posterior.exact_coef = None  # As on very many rows.
    (mean, std), (exact_mean, exact_std) = (own.predict(new, True) for own in (near, exact))
    assert np.sqrt(np.mean(((mean - exact_mean) / exact_std) ** 2)) < 0.3
    assert np.allclose(std, exact_std, rtol=0.15)
    assert_close(near.predict(new[:1]), mean[:1], 1e-12)
    assert np.allclose(near.sample_y(new, 400).std(axis=1), std, rtol=0.2)
    assert near.log_marginal_likelihood_ == pytest.approx(exact.log_marginal_likelihood_, abs=3)


@pytest.mark.parametrize("neighbors", [None, 15])
def test_each_variable_may_be_in_any_unit_and_the_table_in_any_form(neighbors):
    frame, y, new, _ = two_variables(30, 100, 20)
    model = kc.GaussianProcess(PLACES, outputs="variable", neighbors=neighbors)
    expected = clone(model).fit(frame, y).predict(new, return_std=True)
    rescaled = np.where(frame.variable == "heat", 1e-6 * y + 1e-3, 1e3 * y)
    mean, std = model.fit(pl.from_pandas(frame), rescaled).predict(
        pl.from_pandas(new), return_std=True
    )
    assert_close(1e6 * (mean - 1e-3), expected[0], 5e-3)
    assert_close(1e6 * std, expected[1], 0.05)
    table, new_table = (np.c_[own.variable == "heat", own[["x", "y"]]] for own in (frame, new))
    by_position = kc.GaussianProcess(kc.Matern(), outputs=0, neighbors=neighbors).fit(table, y)
    assert_close(by_position.predict(new_table), expected[0], 5e-3)
    correlation, spread = by_position.summary()["k2__kernel__correlation[0.0, 1.0]"]
    assert abs(correlation + 0.95) < 3 * spread < 0.2


def test_counts_of_two_species_and_a_low_rank():
    frame, y, _, _ = two_variables(80, 80, 0)
    latent = np.where(frame.variable == "heat", (y - 10) / 3, (y - 500) / 500)
    counts = np.random.default_rng(0).poisson(np.exp(latent))
    model = kc.GaussianProcess(PLACES, likelihood="poisson", outputs="variable").fit(frame, counts)
    assert model.kernel_.k2.kernel.correlation[0, 1] < -0.7

    x, signs = np.random.default_rng(0).random(180), np.tile([1, -1, 1, 1, -1, -1], 30)
    kernel = kc.RBF().on(0) * kc.Coregional(rank=1).on(1)
    fitted = kc.GaussianProcess(kernel).fit(
        np.c_[x, np.arange(180) % 6], signs * np.sin(9 * x) + 0.1 * normal(180)
    )
    assert len(fitted.kernel_.k2.kernel.loadings) == 6
    assert_close(fitted.kernel_.k2.kernel.correlation, np.outer(signs[:6], signs[:6]), 0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": "metal"}, "no column named 'metal'"),
        ({"outputs": 3}, "only 3 columns"),
        ({"outputs": None, "noise": NOISE}, "needs outputs"),
        ({"noise": {"heat": 1}}, "no variance for the output 'altitude'"),
        ({"normalize_y": True}, "normalize_y"),
        ({"likelihood": "student_t"}, "takes no outputs"),
        ({"kernel": "rbf"}, "kernel object"),
        ({"kernel": PLACES, "optimize": False}, "reads its column as labels"),
        ({"trend": "quadratic"}, "For the output 'heat'"),
        ({"kernel": kc.Coregional()}, "one column of labels"),
        ({"kernel": kc.Coregional(labels=["heat"]).on("variable")}, "the label 'altitude'"),
    ],
)
def test_bad_arguments(options, message):
    frame, y, _, _ = two_variables(5, 20, 0)
    with pytest.raises((TypeError, ValueError), match=message):
        kc.GaussianProcess(**{"kernel": TRUE, "outputs": "variable", **options}).fit(frame, y)


@pytest.mark.parametrize("neighbors", [None, 5])
def test_labels_in_an_array_and_one_that_arrives_after_the_fit(neighbors):
    frame, y, new, _ = two_variables(20, 20, 3)
    between = kc.Coregional(labels=np.array(["heat", "altitude"])).on("variable")
    model = kc.GaussianProcess(PLACES * between, neighbors=neighbors, trend=None).fit(frame, y)
    assert "k2__kernel__correlation[heat, altitude]" in model.summary().names
    before = model.predict(new)
    assert_close(
        model.update(new.assign(variable="rain"), [1, 2, 3]).predict_interval(new).mean(axis=1),
        before,
        1e-3,
    )


def test_an_unseen_output_and_too_many_labels_are_refused():
    frame, y, new, _ = two_variables(9, 20, 3)
    model = kc.GaussianProcess(TRUE, NOISE, False, outputs="variable", trend="constant").fit(
        frame, y
    )
    with pytest.raises(ValueError, match="Row 0 of X has a variable that the fit did not see"):
        model.predict(new.assign(variable="rain"))
    with pytest.raises(ValueError, match="at most 100 labels"):
        kc.GaussianProcess(kc.Coregional()).fit(normal(101, 1), normal(101))
