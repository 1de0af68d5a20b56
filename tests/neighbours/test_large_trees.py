"""A large tree is balanced however its points repeat or are ordered."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from kernelcore._runtime.native import core

N = 1 << 17
RANDOM = np.random.default_rng(0).normal(size=N)
COLUMNS = {
    "random": RANDOM,
    "sorted": np.arange(N) / 1.0,
    "few values": np.rint(RANDOM),
    "constant": np.zeros(N),
    "periodic": np.arange(N) % 128 + RANDOM / 100,
}


@pytest.mark.parametrize("name", COLUMNS)
def test_each_node_halves_its_points_at_every_thread_count(name):
    values = COLUMNS[name]
    with threadpool_limits(1):
        rows = core.Tree(values[:, None]).rows()
    with threadpool_limits(9):
        assert np.array_equal(core.Tree(values[:, None]).rows(), rows)
    assert np.array_equal(np.sort(rows), np.arange(N))
    nodes = values[rows].reshape(64, -1)
    assert np.all(nodes.max(axis=1)[:-1] <= nodes.min(axis=1)[1:])
