"""The part of the `gp` suite on counts, classes and skewed targets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, growth_note, verdict
from ..workloads import Split
from ..workloads.synthetic import latent_field

_NEIGHBORS = 20
_Z = 1.959964  # Of an interval of 95%.
_LEAST_COVERAGE, _MOST_COVERAGE = 0.93, 0.97
_MOST_ERROR_OVER_PEER = 1.02
_MOST_OF_MEAN, _MOST_OF_LIKELIHOOD = 0.1, 1e-3  # In standard deviations, and for each row.
_MOST_BYTES = 3e9  # At a million rows.
_OUTLYING_SHARE, _MOST_ERROR_OVER_CLEAN = 0.05, 1.15
_DIGITS, _MOST_LOG_LOSS = 600, 0.3

_OBSERVERS: dict[str, Callable[[np.random.Generator, Array], Array]] = {
    "poisson": lambda rng, f: rng.poisson(np.exp(f)).astype(float),
    "binomial": lambda rng, f: rng.binomial(1, expit(f)).astype(float),
    "gamma": lambda rng, f: rng.gamma(2, np.exp(f) / 2),
    "lognormal": lambda rng, f: rng.lognormal(f, 0.5),
    "student_t": lambda rng, f: f + 0.5 * rng.standard_t(3, len(f)),
}
_OF_PEER = {"poisson": "poisson", "binomial": "bernoulli_logit"}


@dataclass
class _Survey:
    """Observations of the field, with its latent values at the test rows."""

    likelihood: str
    data: Split
    truth: Array

    @classmethod
    def of(cls, likelihood: str, rows: int, test_rows: int, level: float = 0) -> "_Survey":
        X, field = latent_field(rows + test_rows)
        y = _OBSERVERS[likelihood](np.random.default_rng(1), field + level)
        return cls(likelihood, Split.at(rows, f"{likelihood} rows", X, y), field[rows:] + level)

    def fitted(self, kernel: Any = None, **options: Any) -> kc.GaussianProcess:
        options = {"likelihood": self.likelihood, "neighbors": _NEIGHBORS, **options}
        model = kc.GaussianProcess(kernel or 1.0 * kc.Matern(), **options)
        return model.fit(self.data.X, self.data.y)

    def error(self, mean: Array) -> float:
        return float(np.sqrt(np.mean((mean - self.truth) ** 2)))

    def coverage(self, mean: Array, std: Array) -> float:
        return float(np.mean(np.abs(mean - self.truth) < _Z * std))


def _coverage_note(label: str, coverage: float) -> str:
    return f"{label} {coverage:.3f}: {verdict(_LEAST_COVERAGE <= coverage <= _MOST_COVERAGE)}"


def _gpboost(survey: _Survey, threads: int) -> Any:
    import gpboost

    model = gpboost.GPModel(
        gp_coords=survey.data.X,
        likelihood=_OF_PEER[survey.likelihood],
        cov_function="matern",
        cov_fct_shape=1.5,
        gp_approx="vecchia",
        num_neighbors=_NEIGHBORS,
        num_parallel_threads=threads,
    )
    model.fit(y=survey.data.y, X=np.ones((len(survey.data.y), 1)))
    return model


def _against_peer(bench: Bench, survey: _Survey) -> Rows:
    new = survey.data.test_X
    fit = bench.once(survey.fitted)
    forecast = bench.once(fit.value.predict_latent, new, return_std=True)
    error = survey.error(forecast.value[0])
    note = (
        f"latent error {error:.4f}; {_coverage_note('coverage', survey.coverage(*forecast.value))}"
    )
    tuning = Result(f"tune on {survey.data}", fit.seconds)
    whole = Result(
        f"the same, then {len(new)} error bars", fit.seconds + forecast.seconds, note=note
    )
    if find_spec("gpboost"):
        peer = bench.once(_gpboost, survey, bench.threads)
        places = {"gp_coords_pred": new, "X_pred": np.ones((len(new), 1))}
        theirs = bench.once(peer.value.predict, **places, predict_var=True, predict_response=False)
        tuning.peer = whole.peer = "GPBoost"
        tuning.peer_seconds, tuning.target = peer.seconds, 10
        whole.peer_seconds, whole.target = peer.seconds + theirs.seconds, 20
        ratio = error / survey.error(theirs.value["mu"])
        whole.note += (
            f"; {ratio:.3f} of the peer's error: {verdict(ratio <= _MOST_ERROR_OVER_PEER)}"
        )
    else:
        tuning.note = "gpboost is not installed"
    yield from (tuning, whole)


def _intervals(bench: Bench, survey: _Survey) -> Result:
    fit, new, y = bench.once(survey.fitted), survey.data.test_X, survey.data.test_y
    low, high = fit.value.predict_interval(new).T
    of_field = survey.coverage(*fit.value.predict_latent(new, return_std=True))
    of_new = float(np.mean((low <= y) & (y <= high)))
    note = f"{_coverage_note('field', of_field)}; {_coverage_note('observations', of_new)}"
    return Result(f"tune on {survey.data}", fit.seconds, note=note)


def _against_dense(bench: Bench, survey: _Survey) -> Result:
    fitted = partial(survey.fitted, 1.44 * kc.Matern(0.1), optimize=False, trend="constant")
    near, dense = (bench.once(fitted, neighbors=count) for count in (_NEIGHBORS, None))
    mean, std = dense.value.predict_latent(survey.data.test_X, return_std=True)
    of_mean = np.abs((near.value.predict_latent(survey.data.test_X) - mean) / std).max()
    gap = near.value.log_marginal_likelihood_ - dense.value.log_marginal_likelihood_
    gap /= len(survey.data.y)
    is_met = of_mean <= _MOST_OF_MEAN and abs(gap) <= _MOST_OF_LIKELIHOOD
    note = f"worst mean {of_mean:.3f}, likelihood {gap:.1e}: {verdict(is_met)}"
    return Result(f"{survey.data}, untuned", near.seconds, "dense", dense.seconds, note=note)


def _growth(bench: Bench, likelihood: str) -> Rows:
    small, large = (_Survey.of(likelihood, bench.rows(n), bench.rows(1000)) for n in (10**5, 10**6))
    first, second = bench.once(small.fitted), bench.once(large.fitted)
    yield Result(f"tune on {small.data}", first.seconds)
    note = growth_note(first.seconds, second, _MOST_BYTES)
    yield Result(f"tune on {large.data}", second.seconds, note=note)


def _outliers(bench: Bench, rows: int) -> Result:
    rng, (X, field) = np.random.default_rng(2), latent_field(2 * rows)
    y, is_wild = rng.normal(field[:rows], 0.3), rng.random(rows) < _OUTLYING_SHARE
    y[is_wild] += rng.normal(0, 50, is_wild.sum())
    robust, clean = (
        kc.GaussianProcess(1.0 * kc.Matern(), likelihood=name, neighbors=_NEIGHBORS)
        for name in ("student_t", "gaussian")
    )
    fit = bench.once(robust.fit, X[:rows], y)
    clean.fit(X[:rows][~is_wild], y[~is_wild])
    ours, best = (np.linalg.norm(own.predict(X[rows:]) - field[rows:]) for own in (robust, clean))
    is_met = ours <= _MOST_ERROR_OVER_CLEAN * best
    note = f"{ours / best:.3f} of the clean rows' RMSE: {verdict(is_met)}"
    return Result(f"student_t on {rows} rows with wild outliers", fit.seconds, note=note)


def _digits(bench: Bench) -> Result:
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    data = Split.at(min(bench.rows(_DIGITS), len(y) // 2), "raw digits", X[order], y[order])
    model = kc.GaussianProcessClassifier(1.0 * kc.RBF(), multi_class="multinomial")
    fit, is_known = bench.once(model.fit, data.X, data.y), np.isin(data.test_y, data.y)
    loss = log_loss(data.test_y[is_known], model.predict_proba(data.test_X[is_known]))
    note = f"log loss {loss:.3f}: {verdict(loss < _MOST_LOG_LOSS)}"
    return Result(f"multinomial on {data}", fit.seconds, note=note)


def other_likelihoods(bench: Bench) -> Rows:
    rows = bench.rows(20_000)
    for likelihood in _OBSERVERS:
        survey = _Survey.of(likelihood, rows, rows)
        if likelihood in _OF_PEER:
            yield from _against_peer(bench, survey)
        else:
            yield _intervals(bench, survey)
    for likelihood in _OF_PEER:
        yield _against_dense(bench, _Survey.of(likelihood, bench.rows(4000), bench.rows(1000)))
        yield from _growth(bench, likelihood)
    yield _outliers(bench, rows)
    yield _digits(bench)
