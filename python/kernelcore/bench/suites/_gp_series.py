"""The part of the `gp` suite on long series, which a state space solves exactly."""

from importlib.util import find_spec

import kernelcore as kc

from .._evidence import series_likelihood
from .._harness import Bench, Result, Rows, growth_note
from ..workloads import Split
from ..workloads.published import forecast, scored
from ..workloads.synthetic import series

_AMPLITUDE, _LENGTH, _NOISE = 25.0, 100.0, 9.0
_MOST_BYTES = 0.5e9  # At a million rows.
_DENSE_ROWS = 2000
_GRADIENT_SLOWDOWN = 3  # Over the peer's likelihood alone.


def _celerite(data: Split, nu: float) -> float:
    import celerite2

    term = celerite2.terms.Matern32Term(sigma=_AMPLITUDE**0.5, rho=_LENGTH)
    if nu == 0.5:
        term = celerite2.terms.RealTerm(a=_AMPLITUDE, c=1 / _LENGTH)
    process = celerite2.GaussianProcess(term)
    process.compute(data.X[:, 0], diag=_NOISE, check_sorted=False)
    return float(process.log_likelihood(data.y))


def _error_on_part(kernel: kc.Kernel, data: Split) -> float:
    part = data.X[:_DENSE_ROWS], data.y[:_DENSE_ROWS]
    models = (kc.GaussianProcess(kernel, _NOISE, False, neighbors=m) for m in (1, None))
    ours, dense = (model.fit(*part).log_marginal_likelihood_ for model in models)
    return float(abs(ours / dense - 1))


def _likelihoods(bench: Bench, data: Split, nu: float) -> Rows:
    kernel = _AMPLITUDE * kc.Matern(_LENGTH, nu)
    calls = series_likelihood(kernel, _NOISE, data.X, data.y)
    if find_spec("celerite2"):
        calls.append(lambda: _celerite(data, nu))
    value, gradient, *peer = bench.race(*calls)
    work = f"likelihood of {data}, Matérn {nu}"
    results = (
        Result(work, value, error=_error_on_part(kernel, data)),
        Result(f"{work}, with its gradient", gradient),
    )
    for result, target in zip(results, (1, 1 / _GRADIENT_SLOWDOWN), strict=True):
        if peer:
            result.peer, result.peer_seconds, result.target = "celerite2", peer[0], target
        else:
            result.note = "celerite2 is not installed"
        yield result


def _tuned(data: Split) -> str:
    model = kc.GaussianProcess(1.0 * kc.Matern(), trend="linear").fit(data.X, data.y)
    return scored(forecast(model, data), data)


def long_series(bench: Bench) -> Rows:
    small, large = (series(bench.rows(n), bench.rows(n // 10)) for n in (10**5, 10**6))
    for nu in (0.5, 1.5):
        yield from _likelihoods(bench, large, nu)
    first, second = (bench.once(_tuned, data) for data in (small, large))
    yield Result(f"{small}, tuned, with error bars", first.seconds, note=first.value)
    note = f"{growth_note(first.seconds, second, _MOST_BYTES)}; {second.value}"
    yield Result(f"{large}, tuned, with error bars", second.seconds, note=note)
