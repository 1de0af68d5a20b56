"""Averages over blocks, against the kriging equations."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kernelcore as kc
from kernelcore.models.gp import _averages
from kernelcore.models.gp.posterior import _series
from support import assert_close, peak_bytes
from surveys import kriged, linear_terms, survey


def averaging(labels):
    members = np.unique(labels)[:, None] == labels
    return members / members.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("d", "neighbors", "tolerance"),
    [(2, None, 1e-9), (1, 5, 1e-7), (2, 30, 0.04), (6, 30, 0.08)],
    ids=["dense", "series", "latent", "basis"],
)
def test_blocks_and_a_region(d, neighbors, tolerance, monkeypatch):
    monkeypatch.setattr(_series, "_MOST_JOINT_ROWS", 300)
    kernel, (places, values) = 2 * kc.Matern(0.15 * d), survey(900, d)
    new, Y = places[300:], np.c_[values, 3 * values]
    labels = np.where(new[:, 0] < 0.6, "region", (new[:, 0] * 30 // 1).astype(str))
    model = kc.GaussianProcess(kernel, 0.1, False, neighbors=neighbors, trend="linear").fit(
        places[:300], Y[:300]
    )
    C = kernel(places) + np.diag(0.1 * (np.arange(900) < 300))
    mean, covariance = kriged(C, linear_terms(places), Y, np.arange(300), np.arange(300, 900))
    W, (found, std) = averaging(labels), model.predict_average(new, labels, return_std=True)
    assert_close(found, W @ mean, tolerance / 5)
    assert np.allclose(std.T, np.sqrt((W @ covariance @ W.T).diagonal()), rtol=tolerance, atol=0)


def test_groups_follow_their_categories():
    (places, values), names = survey(30), ["low", "mid", "high"]
    model, thirds = (
        kc.GaussianProcess(kc.Matern(), 0.1, False).fit(places, values),
        places[:, 0] * 3 // 1,
    )
    expected, cut = model.predict_average(places, thirds), pd.cut(thirds, 3, labels=names)
    for groups in cut, pd.Series(cut), pd.Index(cut), pl.Series(cut.tolist(), dtype=pl.Enum(names)):
        assert np.array_equal(model.predict_average(places, groups), expected)
    for groups in [np.nan, *"a" * 29], np.ma.masked_equal(thirds, 0), cut.remove_categories("low"):
        with pytest.raises((TypeError, ValueError), match=r"missing labels|no label"):
            model.predict_average(places, groups)


def test_rates_are_averaged_and_not_their_logarithms(monkeypatch):
    places, latent = survey(80, noise=0)
    counts, new = np.random.default_rng(0).poisson(np.exp(latent - 4)), survey(60)[0]
    model = kc.GaussianProcess(
        kc.Matern(0.25), optimize=False, likelihood="poisson", trend="constant"
    ).fit(places, counts)
    W, offset = averaging(new[:, 0] > 0.5), new[:, 1]
    mean, covariance = model.predict(new, return_cov=True, offset=offset)
    expected = W @ mean, np.sqrt((W @ covariance @ W.T).diagonal())
    assert_close(model.predict_average(new, new[:, 0] > 0.5, True, offset=offset), expected, 1e-10)
    monkeypatch.setattr(_averages, "_MOST_JOINT_ROWS", 9)
    ratios = model.predict_average(new, new[:, 0] > 0.5, True, offset=offset)[1] / expected[1]
    assert np.all((ratios > 0.99) & (ratios < 1.05))


@pytest.mark.parametrize("neighbors", [None, 10])
def test_a_large_region_needs_no_covariance_matrix(neighbors):
    model = kc.GaussianProcess(kc.Matern(0.25), 0.1, False, neighbors=neighbors).fit(*survey(100))
    coarse, fine = ((np.indices((k, k)).reshape(2, -1).T + 0.5) / k for k in (30, 80))
    assert peak_bytes(lambda: model.predict_average(fine, return_std=True)) < 6e7
    expected = model.predict_average(coarse, return_std=True)
    assert np.allclose(model.predict_average(fine, return_std=True), expected, rtol=0.05)
    assert np.shape(model.predict_average(fine[:0], [], return_std=True)) == (2, 0)
