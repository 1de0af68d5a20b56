"""Dask arrays on a cluster of two processes, which listen on loopback."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import kernelcore as kc
from calls import every_model, fit, output
from support import assert_close, normal, regression

X, y = regression(900, 30)
MODEL = {"n_components": 60, "random_state": 0}


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # The scheduler's own port for HTTP is fixed by default, and two test processes would share it.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        yield client


def test_gram_is_lazy_blocked_and_equal():
    lazy = da.from_array(X, ((400, 0, 70, 430), (20, 10)))
    K = kc.gram(lazy, gamma=0.01)
    assert K.chunks == ((400, 0, 70, 430),) * 2
    K = K.compute()
    assert np.array_equal(K, K.T)
    assert_close(K, kc.gram(X, gamma=0.01), 1e-14)
    single, kernel = lazy.astype("f4"), kc.Matern(5.0) + 1
    assert kc.gram(single, kernel=kernel).dtype == np.float32
    assert_close(
        kc.gram(X[:9], lazy[lazy[:, 0] > 0], kernel).compute(), kernel(X[:9], X[X[:, 0] > 0]), 1e-14
    )


def test_errors_come_as_early_as_they_can():
    lazy = da.from_array(X * np.nan, 300)
    with pytest.raises(ValueError, match="X has 30 features and Y has 2"):
        kc.gram(lazy, X[:, :2])
    K = kc.gram(lazy)
    with pytest.raises(ValueError, match="NaN"):
        K.compute()
    with pytest.raises(ValueError, match=r"y must have shape \(900,\)"):
        kc.NystroemRidge().fit(da.from_array(X), da.from_array(y[1:]))


@pytest.mark.parametrize("centers", ["uniform", "pivoted"])
def test_a_distributed_fit_equals_the_local_one(centers):
    targets, weights = np.c_[y, y**2], np.arange(900) % 3
    local = kc.NystroemRidge(centers=centers, **MODEL).fit(X, targets, weights)
    model = kc.NystroemRidge(centers=centers, **MODEL)
    model.fit(da.from_array(X, (100, 7)), da.from_array(targets, (250, 1)), da.from_array(weights))
    assert np.array_equal(model.centers_, local.centers_)
    assert_close(model.predict(X), local.predict(X), 1e-11)


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")  # In older Dask.
def test_the_width_takes_no_further_pass_over_the_blocks():
    def reads(**options):
        seen = []

        def read(block):
            seen.append(len(block))
            return block

        lazy = da.from_array(X, (100, -1)).map_blocks(read, meta=X[:0])
        with dask.config.set(scheduler="synchronous"):
            kc.NystroemRidge(n_components=300, random_state=0, **options).fit(lazy, y)
        return sum(seen)

    assert len(X) <= reads() == reads(gamma=0.03)


@every_model
def test_predictions_map_over_blocks(model):
    model = fit(model, X[:200, :4], y[:200])
    expected, lazy = output(model, X[:, :4]), output(model, da.from_array(X[:, :4], (400, 3)))
    model.fit(normal(30, 4), y[:30] > 0.5)
    assert (lazy.shape, lazy.dtype, lazy.numblocks[0]) == (expected.shape, expected.dtype, 3)
    assert_close(lazy.compute(), expected, 1e-13)


def test_so_does_a_density():
    model, queries = kc.KernelDensity().fit(X[:200, :4]), da.from_array(X[:, :4], (400, 3))
    expected, lazy = model.score_samples(X[:, :4]), model.score_samples(queries)
    assert lazy.numblocks == (3,)
    assert_close(lazy.compute(), expected, 1e-13)
    assert_close(model.score(queries), expected.sum(), 1e-13)


def test_a_worker_is_lost_midway(client, tmp_path):
    def read(block, block_id):
        if block_id == (6,) and not (tmp_path / "lost").exists():
            (tmp_path / "lost").touch()
            os._exit(1)
        return block

    client.wait_for_workers(2)
    targets = da.from_array(y, 100).map_blocks(read, meta=y[:0])
    model = kc.NystroemRidge(**MODEL).fit(da.from_array(X, (100, -1)), targets)
    assert (tmp_path / "lost").exists()
    assert_close(model.predict(X), kc.NystroemRidge(**MODEL).fit(X, y).predict(X), 1e-11)
    client.wait_for_workers(2, timeout=60)
