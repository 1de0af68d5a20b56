"""Bytes and bits are summed exactly, by every kernel of this instruction set."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import kernelcore as kc
from catalogue import catalogue, every_kernel
from kernelcore._runtime.native import core
from oracle import assert_exact
from support import EDGES, assert_close, both_dtypes, normal, peak_bytes, whole_numbers

pytestmark = pytest.mark.native

KINDS = np.uint8, np.int8, bool


@pytest.fixture(params=[True, False], ids=["extended", "plain"])
def instructions(request):
    core.allow_extensions(request.param)
    yield
    core.allow_extensions(True)


def assert_sums_are_exact(X, Y):
    """float64 holds these sums exactly, and a power of two scales them exactly."""
    x, y = X.astype(float), Y.astype(float)
    assert np.array_equal(kc.gram(X, Y, "linear"), x @ y.T)
    for name, metric in (("rbf", "sqeuclidean"), ("laplacian", "cityblock")):
        distances = cdist(x, y, metric)
        gamma = 2 * 4.0 ** -np.frexp(distances.max() ** 0.5 + 1)[1]
        gamma = gamma if name == "rbf" else 2.0 ** -np.frexp(distances.max() + 1)[1]
        # The logarithm resolves far less than one unit of the sum.
        found = -np.log(kc.gram(X, Y, name, gamma=gamma)) / gamma
        assert np.abs(found - distances).max() < 0.01


@pytest.mark.usefixtures("instructions")
@pytest.mark.parametrize("left", KINDS)
@pytest.mark.parametrize("right", KINDS)
def test_every_width_and_every_pair_of_kinds(left, right):
    for d in (*EDGES, 991, 992, 993, 1009, 2048):
        assert_sums_are_exact(whole_numbers(8, d, left), whole_numbers(67, d, right, seed=1))


@pytest.mark.usefixtures("instructions")
@pytest.mark.parametrize("kind", KINDS)
def test_every_edge_of_a_tile(kind):
    X = whole_numbers(max(EDGES), 45, kind)
    for rows, cols in zip(EDGES, EDGES[::-1], strict=True):
        assert_sums_are_exact(X[:rows], X[-cols:])
        assert_sums_are_exact(*[X[:rows]] * 2)


@pytest.mark.usefixtures("instructions")
@pytest.mark.parametrize("d", [32_768, 33_027, 70_001, 1_100_000])
def test_the_largest_values_overflow_at_no_width(d):
    extremes = [
        np.array(ends, kind)
        for ends, kind in zip(([0, 255], [-128, 127], [0, 1]), KINDS, strict=True)
    ]
    for left in extremes:
        for right in extremes:
            assert_sums_are_exact(*(np.repeat(ends[:, None], d, axis=1) for ends in (left, right)))


@every_kernel
@pytest.mark.parametrize("kind", [np.uint8, bool])
def test_every_kernel(name, kind):
    X, kernel = (whole_numbers(50, 14, np.uint8) // 100).astype(kind), catalogue(14)[name]
    assert_exact(kernel(X), kernel, X.astype(float))
    assert_exact(kernel(X[:9], X), kernel, X[:9].astype(float), X.astype(float))
    assert_close(kernel.diag(X), np.diag(kernel(X)), 1e-14)


@both_dtypes
@pytest.mark.parametrize("kind", KINDS)
def test_floats_that_are_whole_numbers_are_rounded_once(kind, dtype):
    """In float32, sums of this many terms would lose digits."""
    X = whole_numbers(40, 5000, kind).astype(float)
    assert np.array_equal(kc.gram(X.astype(dtype), kernel="linear"), (X @ X.T).astype(dtype))


@both_dtypes
@pytest.mark.parametrize("place", [(0, 0), (0, 36), (250, 17), (399, 36)])
@pytest.mark.parametrize("misfit", [0.5, 256, -1, -129, 1e-3, 2.0**32, 1e18])
def test_one_value_that_is_no_byte_keeps_floats(misfit, place, dtype):
    X = whole_numbers(400, 37, np.uint8).astype(dtype)
    X[place] = misfit
    for kernel in (kc.Linear(), kc.Laplacian(3000.0)):
        assert_exact(kernel(X)[place[0]][None], kernel, X[place[0]][None], X)


def test_every_form_of_an_array_gives_the_same_entries(tmp_path):
    X = whole_numbers(70, 40, np.uint8)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    forms = np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], mapped, np.ma.array(X)
    expected = X.astype(float) @ X.T
    for form in (*forms, X.tolist(), X.astype(np.float32), csr_array(X)):
        assert np.array_equal(kc.gram(form, X, "linear"), expected)
        assert np.array_equal(kc.gram(X, form, "linear"), expected)


def test_a_true_value_may_be_any_byte_but_zero():
    bits = whole_numbers(40, 100, bool)
    odd = (bits * whole_numbers(40, 100, np.uint8).clip(1)).view(bool)
    assert np.array_equal(kc.Tanimoto()(odd), kc.Tanimoto()(bits))
    assert_close(kc.Tanimoto()(bits), 1 - cdist(bits, bits, "jaccard"), 1e-15)


@pytest.mark.parametrize("kind", KINDS)
def test_bad_and_empty_input(kind):
    X = whole_numbers(5, 20, kind)
    assert kc.gram(X[:0], X).shape == (0, 5)
    with pytest.raises(ValueError, match="0 feature"):
        kc.gram(X[:, :0])
    with pytest.raises(ValueError, match="X has 20 features and Y has 19"):
        kc.gram(X, X[:, 1:])
    with pytest.raises(ValueError, match="masked value"):
        kc.gram(np.ma.masked_equal(X, X[0, 0]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kernel", [kc.RBF(3000.0), kc.Laplacian(1e5), kc.Tanimoto()], ids=str)
def test_products_never_widen_the_samples(kernel, kind):
    X, V = whole_numbers(500, 8001, kind), normal(500, 20)
    assert_close(kc.KernelOperator(X, kernel=kernel) @ V, kernel(X) @ V, 1e-13)
    # The operator's copy, and rows and panels of at most two bytes for each value.
    assert peak_bytes(lambda: kc.KernelOperator(X, kernel=kernel) @ V) < 6 * X.nbytes
