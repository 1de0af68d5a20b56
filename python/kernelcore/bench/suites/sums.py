"""Kernel sums in linear time: products within a tolerance, and the exact fits that they allow."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

import kernelcore as kc

from .._harness import Array, Bench, Result, Rows, growth_note, verdict
from ..workloads import Split
from ..workloads.published import kriging, temperatures
from ..workloads.synthetic import rough_field

_POINTS, _SIDE, _CHECKED_ROWS = 200_000, 3, 1000
_EXPONENTIAL = kc.Matern(1 / 3, nu=0.5)  # exp(-3 r), as the peer has it.
# The peer is timed with its default leaves and with smaller ones, and the best counts.
_PEER_LEAVES, _PEER_CHUNK = (256, 128, 64), 1024
_LOOSER = (100, 30, 10)  # Multiples of the stated tolerance that are tried against the peer.
_MOST_PRODUCT_BYTES, _MOST_FIT_BYTES = 2e9, 4e9
_COLUMNS, _COLUMNS_TOL = 16, 1e-9
_RBF_LENGTHS, _RBF_TOL = (0.003, 0.03, 0.3, 3), 1e-10
_MOST_TIMED_ROWS = 120_000  # The time of all pairs among more rows is extrapolated.


class _Duel(NamedTuple):
    dimensions: int
    tol: float
    peer_order: int  # At which the peer's error is about `tol`.
    target: float
    setup_target: float | None = None  # For a product together with its set-up.


_PLANE = _Duel(dimensions=2, tol=1e-11, peer_order=14, target=5, setup_target=2)
_SPACE = _Duel(dimensions=3, tol=3e-7, peer_order=8, target=2.5)


class _Sum(NamedTuple):
    """A kernel matrix on these points, times a column."""

    X: Array
    v: Array
    kernel: kc.Kernel

    def operator(self, tol: float) -> kc.KernelOperator:
        return kc.KernelOperator(self.X, kernel=self.kernel, tol=tol)

    def with_setup(self, tol: float) -> Array:
        return self.operator(tol) @ self.v

    def error(self, product: Array) -> float:
        """In relative length, on some rows."""
        exact = kc.KernelOperator(self.X[:_CHECKED_ROWS], self.X, self.kernel) @ self.v
        errors = product.reshape(self.v.shape)[:_CHECKED_ROWS] - exact
        return float(np.linalg.norm(errors) / np.linalg.norm(exact))


def _cube(n: int, dimensions: int, kernel: kc.Kernel = _EXPONENTIAL) -> _Sum:
    rng = np.random.default_rng(0)
    return _Sum(_SIDE * rng.random((n, dimensions)), rng.normal(size=(n, 1)), kernel)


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


def _duel(bench: Bench, duel: _Duel) -> Rows:
    case = _cube(bench.rows(_POINTS), duel.dimensions)
    work = f"K @ v {len(case.X)} x {duel.dimensions}"
    strict = case.operator(duel.tol)
    error = case.error(strict @ case.v)
    yield Result(f"{work}, tol {duel.tol:g}", bench.race(lambda: strict @ case.v)[0], error=error)
    if not find_spec("ferreus_bbfmm"):
        return
    peers = [bench.once(_peer, case.X, duel.peer_order, leaf) for leaf in _PEER_LEAVES]
    peer_error = case.error(peers[0].value(case.v))
    # An error is mostly far below `tol`, so we take the loosest at which ours is still the smaller.
    looser = (factor * duel.tol for factor in _LOOSER)
    tol = next((t for t in looser if case.error(case.with_setup(t)) <= peer_error), duel.tol)
    setup = bench.once(case.operator, tol)
    ours = partial(setup.value.matvec, case.v)
    error = case.error(ours())
    seconds, *theirs = bench.race(ours, *(partial(peer.value, case.v) for peer in peers))
    result = Result(f"{work}, tol {tol:g}", seconds, "ferreus", min(theirs), duel.target, error)
    result.note = f"the peer's error is {peer_error:.1e}: {verdict(error <= peer_error)}; "
    result.note += f"with its default leaves it takes {theirs[0]:.2f} s"
    yield result
    own = setup.seconds + seconds
    other = min(peer.seconds + product for peer, product in zip(peers, theirs, strict=True))
    yield Result("the same with set-up", own, "ferreus", other, duel.setup_target)


def _many_columns(bench: Bench) -> Result:
    case = _cube(bench.rows(_POINTS), dimensions=2)
    many = case._replace(v=np.random.default_rng(1).normal(size=(len(case.X), _COLUMNS)))
    K = case.operator(_COLUMNS_TOL)
    error = many.error(K @ many.v)
    seconds, one = bench.race(lambda: K @ many.v, lambda: K @ case.v)
    work = f"K @ V {len(case.X)} x 2, {_COLUMNS} columns"
    return Result(work, seconds, "one column", one, target=1 / 5, error=error)


def _growth(bench: Bench) -> Result:
    small, large = (_cube(bench.rows(n), dimensions=2) for n in (_POINTS, 10 * _POINTS))
    once = bench.once(large.with_setup, _PLANE.tol)
    first, seconds = bench.race(*(partial(case.with_setup, _PLANE.tol) for case in (small, large)))
    note = growth_note(first, once._replace(seconds=seconds), _MOST_PRODUCT_BYTES)
    work = f"K @ v {len(large.X)} x 2 with set-up"
    return Result(work, seconds, error=large.error(once.value), note=note)


def _gaussian(bench: Bench, length: float) -> Result:
    case = _cube(bench.rows(_POINTS), dimensions=2, kernel=kc.RBF(length))
    exact = bench.once(case.with_setup, tol=0)
    ours = partial(case.with_setup, _RBF_TOL)
    error = float(np.linalg.norm(ours() - exact.value) / np.linalg.norm(exact.value))
    work = f"K @ v {len(case.X)} x 2 with set-up, RBF({length})"
    return Result(work, bench.race(ours)[0], "all pairs", exact.seconds, target=30, error=error)


def _fallback(bench: Bench, length: float) -> Result:
    """No two boxes lie apart, even if most entries are as good as zero. Little may be lost."""
    n = bench.rows(30_000)
    rng = np.random.default_rng(0)
    case = _Sum(rng.normal(size=(n, 12)), rng.normal(size=n), kc.RBF(length))
    calls = (partial(case.with_setup, tol) for tol in (_RBF_TOL, 0))
    seconds, all_pairs = bench.race(*calls, patience=4)
    work = f"K @ v {n} x 12 with set-up, RBF({length})"
    return Result(work, seconds, "all pairs", all_pairs, target=0.91)


def _fit(bench: Bench, work: str, model: kc.KernelRidge, data: Split, target: float) -> Result:
    """The error is the relative residual, from exact rows that the fit has not seen."""
    X, y = data.X, data.y
    fit = bench.once(model.fit, X, y)
    rows = np.random.default_rng(1).integers(len(y), size=_CHECKED_ROWS)
    fitted = kc.KernelOperator(X[rows], X, model.kernel) @ model.dual_coef_
    rest = y[rows] - fitted - model.alpha * model.dual_coef_[rows]
    error = float(np.sqrt(np.mean(rest**2) / np.mean(y**2)))
    note = f"residual_ {model.residual_:.1e}; "
    note += f"{fit.memory_note}: {verdict(fit.memory <= _MOST_FIT_BYTES)}"
    some = _Sum(X[:_MOST_TIMED_ROWS], y[:_MOST_TIMED_ROWS], model.kernel)
    all_pairs = bench.once(some.with_setup, tol=0).seconds * (len(X) / len(some.X)) ** 2
    return Result(work, fit.seconds, "one product", all_pairs, target, error, note=note)


def run(bench: Bench) -> Rows:
    yield from _duel(bench, _PLANE)
    yield from _duel(bench, _SPACE)
    yield _many_columns(bench)
    yield _growth(bench)
    yield from (_gaussian(bench, length) for length in _RBF_LENGTHS)
    yield from (_fallback(bench, length) for length in (3, 0.3))
    if bench.data:
        data = temperatures(bench.data, "sim", bench.scale)
        tuned = kriging(data, neighbors=30)
        model = kc.KernelRidge(tuned.noise_, kernel=tuned.kernel_, tol=1e-8)
        yield _fit(bench, f"KernelRidge {data}, as tuned", model, data, target=0.5)
    data = rough_field(bench.rows(10**6), test_rows=0)
    model = kc.KernelRidge(alpha=0.01, kernel=kc.Matern(0.1, nu=0.5), tol=1e-6)
    yield _fit(bench, f"KernelRidge {data}", model, data, target=4)
