"""Kernel sums in linear time: products within a tolerance, and the exact fits that they allow."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from .._runtime.types import Array
from ..kernels._base import Kernel
from ..kernels._stationary import RBF, Matern
from ..matrices._operator import KernelOperator
from ..models.ridge._ridge import KernelRidge
from ._gp import kriging, rough_field
from ._measure import Options, Result, fastest, race, timed, timed_with_memory, verdict
from ._published import Split, temperatures

_POINTS, _SIDE, _CHECKED_ROWS = 200_000, 3, 1000
_EXPONENTIAL = Matern(1 / 3, nu=0.5)  # exp(-3 r), as the peer has it.
# The peer is timed with its default leaves and with smaller ones, and the best counts.
_PEER_LEAVES, _PEER_CHUNK = (256, 128, 64), 1024
_LOOSER = (100, 30, 10)  # Multiples of the stated tolerance that are tried against the peer.
_MOST_GROWTH, _MOST_PRODUCT_BYTES, _MOST_FIT_BYTES = 13, 2e9, 4e9
_RBF_LENGTHS, _RBF_TOL = (0.003, 0.03, 0.3, 3), 1e-10
_MOST_TIMED_ROWS = 120_000  # The time of all pairs among more rows is extrapolated.
_MOST_FALLBACK = 1.1
_CLOSE_TURNS = 4  # A difference of a tenth shows only in the best of more turns.


class _Duel(NamedTuple):
    dimensions: int
    tol: float
    peer_order: int  # At which the peer's error is about `tol`.
    target: float
    target_with_setup: float | None


_PLANE, _SPACE = _Duel(2, 1e-11, 14, 5, 2), _Duel(3, 3e-7, 8, 2.5, None)


def _cube(n: int, dimensions: int) -> tuple[Array, Array]:
    """Points, and a column to multiply."""
    rng = np.random.default_rng(0)
    return _SIDE * rng.random((n, dimensions)), rng.normal(size=(n, 1))


def _error(product: Array, X: Array, v: Array, kernel: Kernel) -> float:
    """In relative length, on some rows."""
    exact = KernelOperator(X[:_CHECKED_ROWS], X, kernel) @ v
    errors = product.reshape(v.shape)[:_CHECKED_ROWS] - exact
    return float(np.linalg.norm(errors) / np.linalg.norm(exact))


def _first_product(X: Array, v: Array, kernel: Kernel, tol: float) -> Array:
    return KernelOperator(X, kernel=kernel, tol=tol) @ v


def _all_pairs(X: Array, kernel: Kernel) -> float:
    """The seconds of one product."""
    some = X[:_MOST_TIMED_ROWS]
    seconds, _ = timed(partial(_first_product, some, np.ones(len(some)), kernel, 0))
    return seconds * (len(X) / len(some)) ** 2


def _peer(X: Array, order: int, leaf: int) -> Callable[[Array], Array]:
    import ferreus_bbfmm as fmm

    kernel = fmm.KernelParams(
        fmm.FmmKernelType.ExponentialRbf, spheroidal_order=None, base_range=None, total_sill=None
    )
    settings = fmm.FmmParams(leaf, fmm.M2LCompressionType.ACA, 10.0**-order, _PEER_CHUNK)
    tree = fmm.FmmTree(X, order, kernel, sparse=True, params=settings)

    def multiply(v: Array) -> Array:
        tree.set_weights(v)
        return np.asarray(tree.evaluate(v, X))

    return multiply


def _loosest_tol(X: Array, v: Array, error: float, tightest: float) -> float:
    """At which our measured error is at most this one. An error is mostly far below `tol`."""
    for tol in (factor * tightest for factor in _LOOSER):
        if _error(_first_product(X, v, _EXPONENTIAL, tol), X, v, _EXPONENTIAL) <= error:
            return tol
    return tightest


def _duel(options: Options, duel: _Duel) -> Iterator[Result]:
    X, v = _cube(options.rows(_POINTS), duel.dimensions)
    work = f"K @ v {len(X)} x {duel.dimensions}"
    strict = KernelOperator(X, kernel=_EXPONENTIAL, tol=duel.tol)
    error = _error(strict @ v, X, v, _EXPONENTIAL)
    yield Result(f"{work}, tol {duel.tol:g}", fastest(lambda: strict @ v), error=error)
    if not find_spec("ferreus_bbfmm"):
        return
    setups, peers = zip(
        *(timed(partial(_peer, X, duel.peer_order, leaf)) for leaf in _PEER_LEAVES), strict=True
    )
    peer_error = _error(peers[0](v), X, v, _EXPONENTIAL)
    tol = _loosest_tol(X, v, peer_error, duel.tol)
    setup, K = timed(lambda: KernelOperator(X, kernel=_EXPONENTIAL, tol=tol))
    error = _error(K @ v, X, v, _EXPONENTIAL)
    seconds, *theirs = race(options.rounds, lambda: K @ v, *(partial(peer, v) for peer in peers))
    note = (
        f"the peer's error is {peer_error:.1e}: {verdict(error <= peer_error)}; "
        f"with its default leaves it takes {theirs[0]:.2f} s"
    )
    best, whole = min(theirs), min(np.add(setups, theirs))
    yield Result(f"{work}, tol {tol:g}", seconds, "ferreus", best, duel.target, error, note=note)
    yield Result("the same with set-up", setup + seconds, "ferreus", whole, duel.target_with_setup)


def _growth(options: Options) -> Result:
    small, (X, v) = (_cube(options.rows(n), 2) for n in (_POINTS, 10 * _POINTS))
    calls = [partial(_first_product, *data, _EXPONENTIAL, _PLANE.tol) for data in (small, (X, v))]
    _, product, memory = timed_with_memory(calls[1])
    first, seconds = race(options.rounds, *calls)
    is_met = seconds <= _MOST_GROWTH * first and not memory > _MOST_PRODUCT_BYTES
    note = f"{seconds / first:.1f} times as long, adds {memory / 1e9:.2f} GB: {verdict(is_met)}"
    error = _error(product, X, v, _EXPONENTIAL)
    return Result(f"K @ v {len(X)} x 2 with set-up", seconds, error=error, note=note)


def _gaussians(options: Options) -> Iterator[Result]:
    X, v = _cube(options.rows(_POINTS), 2)
    for length in _RBF_LENGTHS:
        kernel = RBF(length)
        call = partial(_first_product, X, v, kernel, _RBF_TOL)
        all_pairs, exact = timed(partial(_first_product, X, v, kernel, 0))
        error = float(np.linalg.norm(call() - exact) / np.linalg.norm(exact))
        work = f"K @ v {len(X)} x 2 with set-up, RBF({length})"
        yield Result(work, fastest(call), "all pairs", all_pairs, 30, error)


def _fallback(options: Options) -> Iterator[Result]:
    """In the second case most entries are as good as zero, and yet no two boxes lie apart."""
    rng, n = np.random.default_rng(0), options.rows(30_000)
    X, v = rng.normal(size=(n, 12)), rng.normal(size=n)
    for length in (3, 0.3):
        calls = [partial(_first_product, X, v, RBF(length), tol) for tol in (_RBF_TOL, 0)]
        seconds, all_pairs = race(_CLOSE_TURNS * options.rounds, *calls)
        work = f"K @ v {n} x 12 with set-up, RBF({length})"
        yield Result(work, seconds, "all pairs", all_pairs, round(1 / _MOST_FALLBACK, 2))


def _fit(label: str, model: KernelRidge, data: Split, target: float) -> Result:
    """The error is the relative residual, from exact rows that the fit has not seen."""
    X, y = data.X, data.y
    seconds, _, memory = timed_with_memory(lambda: model.fit(X, y))
    rows = np.random.default_rng(1).integers(len(y), size=_CHECKED_ROWS)
    fitted = KernelOperator(X[rows], X, model.kernel) @ model.dual_coef_
    rest = y[rows] - fitted - model.alpha * model.dual_coef_[rows]
    error = float(np.sqrt(np.mean(rest**2) / np.mean(y**2)))
    note = (
        f"residual_ {model.residual_:.1e}; "
        f"adds {memory / 1e9:.2f} GB: {verdict(not memory > _MOST_FIT_BYTES)}"
    )
    work, all_pairs = f"KernelRidge {len(y)} {label}", _all_pairs(X, model.kernel)
    return Result(work, seconds, "one product", all_pairs, target, error, note=note)


def run(options: Options) -> Iterator[Result]:
    for duel in (_PLANE, _SPACE):
        yield from _duel(options, duel)
    yield _growth(options)
    yield from _gaussians(options)
    yield from _fallback(options)
    if options.data is not None:
        data = temperatures(options.data, "sim").scaled(options.scale)
        tuned = kriging(30).fit(data.X, data.y)
        model = KernelRidge(tuned.noise_, kernel=tuned.kernel_, tol=1e-8)
        yield _fit("Heaton sim, as tuned", model, data, 0.5)
    model = KernelRidge(0.01, kernel=Matern(0.1, nu=0.5), tol=1e-6)
    yield _fit("in a square", model, rough_field(options.rows(10**6), 0), 4)
