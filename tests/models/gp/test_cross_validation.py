"""Held-out forecasts, against the kriging equations and against refits."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from sklearn.base import clone

import kernelcore as kc
from kernelcore.models.gp.checks import _held_out
from stored import FIXTURES
from support import assert_close
from surveys import held_out, linear_terms, survey, two_variables

X, y = survey(60)
KERNEL = 1.5 * kc.Matern(0.3)


def fixed(kernel=KERNEL, noise=0.05, **options):
    return kc.GaussianProcess(kernel, noise, False, **{"trend": "linear", **options})


@pytest.mark.native
@pytest.mark.parametrize(
    "groups", [None, np.arange(60) % 7, X // 0.4], ids=["rows", "folds", "blocks"]
)
def test_the_exact_process_with_weights_offsets_and_two_targets(groups, monkeypatch):
    monkeypatch.setattr(_held_out, "_ROWS_AT_ONCE", 25)
    weights, offset, Y = 1 + np.arange(60) % 3, X[:, 1] ** 2, np.c_[y, y**2]
    model = fixed().fit(X[:57], Y[:57], weights[:57], offset=offset[:57])
    result = model.update(
        X[57:], Y[57:], sample_weight=weights[57:], offset=offset[57:]
    ).cross_validate(groups)
    numbers = np.arange(60) if groups is None else groups.reshape(60, -1) @ [1, 9][: groups.ndim]
    C = KERNEL(X) + np.diag(0.05 / weights)
    mean, std = held_out(C, linear_terms(X), Y - offset[:, None], numbers)
    assert_close(result.mean, mean + offset[:, None], 1e-10)
    assert_close(result.std, np.c_[std, std], 1e-10)
    assert_close(result.rmse, np.sqrt(np.mean((Y - result.mean) ** 2, axis=0)), 1e-12)
    assert_close(result.coverage, np.mean(abs(result.z) < 1.959964, axis=0), 0)


def test_a_precomputed_kernel_with_its_tuned_amplitude_and_rows_without_weight():
    K, weights = KERNEL(X), np.r_[0, np.ones(59)]
    model = kc.GaussianProcess("precomputed").fit(K, y, weights)
    amplitude, result = model.summary()["amplitude"][0], model.cross_validate()
    C = amplitude * K[1:, 1:] + model.noise_ * np.eye(59)
    assert_close(
        [result.mean[1:], result.std[1:]],
        held_out(C, np.ones((59, 1)), y[1:], np.arange(59)),
        1e-10,
    )
    assert np.isnan(result.mean[0])
    assert result.rmse < 1


def test_the_score_is_the_integral_of_the_squared_gap_between_two_distributions():
    def score(cdf, observed, low, high):
        below = quad(lambda own: cdf(own) ** 2, low, observed)[0]
        return below + quad(lambda own: (1 - cdf(own)) ** 2, observed, high)[0]

    logs, amounts = fixed().fit(X[:20], y[:20]).cross_validate(), np.exp(y[:20])
    forecasts = list(zip(logs.mean, logs.std, y, strict=False))
    assert logs.crps == pytest.approx(
        np.mean([score(stats.norm(m, s).cdf, own, -9, 19) for m, s, own in forecasts])
    )
    result = fixed(likelihood="lognormal").fit(X[:20], amounts).cross_validate()
    assert_close(result.mean, np.exp(logs.mean + logs.std**2 / 2), 1e-10)
    assert_close(result.upper, np.exp(logs.upper), 1e-10)
    expected = [
        score(stats.lognorm(s, scale=np.exp(m)).cdf, np.exp(own), 0, np.exp(m + 6 * s))
        for m, s, own in forecasts
    ]
    assert result.crps == pytest.approx(np.mean(expected), rel=0.03)


@pytest.mark.native
@pytest.mark.parametrize("noise", [0.05, 1e-12])
def test_a_series_is_exact(noise):
    times, values = survey(150, 1)
    kernel = kc.Matern(0.1, 0.5) + 0.5 * kc.Matern(0.4, 2.5)
    result = fixed(kernel, noise, neighbors=3).fit(times, values).cross_validate()
    expected = held_out(
        kernel(times) + noise * np.eye(150), linear_terms(times), values, np.arange(150)
    )
    assert_close([result.mean, result.std], expected, 1e-9)


@pytest.mark.parametrize(
    ("kernel", "d", "noise"),
    [
        (KERNEL, 2, 0.3),
        (KERNEL, 2, 1e-8),
        (kc.RBF(0.2), 2, 1e-2),
        (KERNEL, 2, np.where(np.arange(800) % 9, 0.1, 1e-13)),
        (kc.Matern(1.5) + kc.Linear(), 6, 0.05),
    ],
    ids=["noisy", "quiet", "smooth", "some exact", "table"],
)
def test_neighbours_come_close_to_the_exact_process(kernel, d, noise):
    rng = np.random.default_rng(0)
    places = rng.random((800, d))
    if np.min(noise) > 1e-3:
        places[700:] = places[:100]
    values = kc.cholesky(kernel(places) + np.diag(noise * np.ones(800))).L @ rng.normal(size=800)
    near, exact = (
        fixed(kernel, noise, neighbors=m).fit(places, values).cross_validate() for m in (30, None)
    )
    assert np.sqrt(np.mean(((near.mean - exact.mean) / exact.std) ** 2)) < 0.08
    assert np.allclose(near.std, exact.std, rtol=0.05)


def refits(model, places, values, groups, **arrays):
    found = np.empty((len(values), 2))
    for group in np.unique(groups):
        out = groups == group
        fitted = clone(model).fit(
            places[~out], values[~out], **{name: own[~out] for name, own in arrays.items()}
        )
        offset = arrays["offset"][out] if "offset" in arrays else None
        found[out] = np.transpose(
            fitted.predict(places[out], True, include_noise=True, offset=offset)
        )
    return found.T


@pytest.mark.parametrize(
    ("d", "neighbors"), [(2, None), (2, 15), (1, 15)], ids=["dense", "neighbours", "series"]
)
@pytest.mark.parametrize("likelihood", ["poisson", "binomial", "gamma", "student_t"])
def test_other_likelihoods(likelihood, d, neighbors):
    (places, latent), rng = survey(70, d, noise=0), np.random.default_rng(0)
    latent, offset = latent - latent.mean(), 0.3 * rng.normal(size=70)
    values = {
        "poisson": rng.poisson(np.exp(1 + latent + offset)),
        "binomial": rng.logistic(size=70) < latent + offset,
        "gamma": rng.gamma(20, np.exp(latent + offset) / 20),
        "student_t": 100 + latent + offset + 0.2 * rng.standard_t(4, 70),
    }[likelihood].astype(float)
    model = fixed(likelihood=likelihood, neighbors=neighbors, variational=True)
    fitted, blocks = clone(model).fit(places, values, offset=offset), places[:, 0] // 0.34
    result = fitted.cross_validate(blocks)
    assert_close(
        [result.mean, result.std], refits(model, places, values, blocks, offset=offset), 0.02
    )
    # Twelve rows are left out one by one, and the rest in one go, which is not compared.
    mean, std = refits(model, places, values, np.minimum(np.arange(70), 12), offset=offset)[:, :12]
    result = fitted.cross_validate()
    assert np.sqrt(np.mean(((result.mean[:12] - mean) / std) ** 2)) < 0.1
    assert np.allclose(result.std[:12], std, rtol=0.15)
    assert 0.85 < result.coverage <= 1
    assert 0.3 * result.rmse < result.crps < 0.7 * result.rmse


def test_many_groups_share_a_fit_only_with_distant_ones(monkeypatch):
    monkeypatch.setattr(_held_out, "_MOST_FITTED_ROWS", 0)
    places, values = survey(400, length=0.1)
    models = (fixed(kc.Matern(0.1), neighbors=m).fit(places, values) for m in (15, None))
    near, exact = (model.cross_validate(places // 0.08) for model in models)
    assert np.sqrt(np.mean(((near.mean - exact.mean) / exact.std) ** 2)) < 0.05
    assert np.allclose(near.std, exact.std, rtol=0.03)


@pytest.mark.parametrize("version", [1, 6, 12])
def test_stored_models_can_be_checked(version):
    stored = pickle.loads((FIXTURES / f"format-{version}.pickle").read_bytes())
    model, places, _ = stored["fitted GaussianProcess"]
    result, scale = model.cross_validate(), model._posterior.scales[0]
    C = model.kernel_(places) + model.noise_ * np.eye(len(places))
    assert_close(result.std, scale / np.sqrt(np.linalg.inv(C).diagonal()), 1e-10)
    assert model.summary().notes[-1] == "fixed"


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (np.zeros(60), "two groups"),
        (np.arange(59), "each of 60 rows"),
        (np.r_[np.nan, np.arange(59)], "no label at row 0"),
        (np.array(["a", None] * 30), "missing labels"),
        (np.arange(60) < 2, "Without the group of row 2, the trend has no estimate"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fixed().fit(X, y).cross_validate(groups)


def test_the_plot_takes_any_axes_and_keeps_labels_as_text():
    frame, values, _, _ = two_variables(20, 40, 0)
    frame = frame.replace({"heat": r"_$\broken{$"})
    result = (
        kc.GaussianProcess(kc.Matern().on(["x", "y"]), outputs="variable")
        .fit(frame, values)
        .cross_validate()
    )
    plt.switch_backend("agg")
    first, single, three = result.plot(), plt.subplots()[1], plt.subplots(3)[1]
    assert result.plot(single) is single
    assert result.outputs["altitude"].plot(three) is three
    assert [text.get_text() for text in first.get_legend().get_texts()] == [
        r"_$\broken{$",
        "altitude",
    ]
    assert_close(
        three[0].collections[0].get_offsets().sum(axis=0),
        [values[20:].sum(), result.mean[20:].sum()],
        1e-12,
    )
    assert len(first.figure.axes) == 1 + len(single.child_axes) == 3
    first.figure.canvas.draw()
    plt.close("all")
