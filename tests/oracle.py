"""Each kernel from its textbook formula, in extended precision."""

import math

import mpmath
import numpy as np
import scipy.special

import kernelcore as kc
from kernelcore.kernels._algebra import _Power, _Product, _Sum
from kernelcore.kernels._columns import _On
from kernelcore.kernels._places import _OnSphere, _Rotated

WIDE = np.longdouble  # On Windows and on Apple silicon this is only a double.


def matern(r, nu):
    """At one distance, by Bessel functions in 30 digits."""
    with mpmath.workdps(30):
        s = mpmath.sqrt(2 * mpmath.mpf(nu)) * mpmath.mpf(float(r))
        return float(2 * (s / 2) ** nu * mpmath.besselk(nu, s) / mpmath.gamma(nu)) if s else 1.0


def _matern(r, nu):
    s = np.sqrt(WIDE(2 * nu)) * r
    if nu in (0.5, 1.5, 2.5):
        return {0.5: 1, 1.5: 1 + s, 2.5: 1 + s + s * s / 3}[nu] * np.exp(-s)
    s = np.maximum(s, 1e-300).astype(float)  # SciPy is quicker than mpmath, but may overflow.
    with np.errstate(all="ignore"):
        values = 2 * (s / 2) ** nu * scipy.special.kv(nu, s) / scipy.special.gamma(nu)
    broken = ~np.isfinite(values) | (s < 1e-6)
    values[broken] = [matern(distance, nu) for distance in r[broken]]
    return values


def _ratio(top, bottom, at_zero):
    return np.where(bottom == 0, at_zero, top / np.where(bottom == 0, 1, bottom))


def _on_unit_sphere(degrees):
    east, north = degrees.T * np.arccos(WIDE(-1)) / 180
    return np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]


def exact(kernel, X, Y=None):
    X = np.asarray(X, WIDE)
    Y = X if Y is None else np.asarray(Y, WIDE)
    x, y = X[:, None], Y[None]
    if hasattr(kernel, "length_scale"):
        scale = np.asarray(kernel.length_scale, WIDE)
        r2 = (((x - y) / scale) ** 2).sum(-1)
    else:
        dot, x2, y2 = (x * y).sum(-1), (x * x).sum(-1), (y * y).sum(-1)
    match kernel:
        case kc.RBF() | kc.Matern(nu=np.inf):
            return np.exp(-r2 / 2)
        case kc.Matern():
            return _matern(np.sqrt(r2), kernel.nu)
        case kc.Laplacian():
            return np.exp(-np.abs((x - y) / scale).sum(-1))
        case kc.RationalQuadratic():
            return np.exp(-kernel.alpha * np.log1p(r2 / 2 / kernel.alpha))
        case kc.Periodic():
            period = np.asarray(kernel.period, WIDE)
            sines = np.sin(np.arccos(WIDE(-1)) * np.fmod(x - y, period) / period)
            return np.exp(-2 * ((sines / scale) ** 2).sum(-1))
        case kc.Linear():
            return dot
        case kc.Polynomial():
            return (kernel.gamma * dot + kernel.coef0) ** kernel.degree
        case kc.Sigmoid():
            return np.tanh(kernel.gamma * dot + kernel.coef0)
        case kc.Cosine():
            return _ratio(dot, np.sqrt(x2 * y2), 0)
        case kc.Tanimoto():
            return _ratio(dot, x2 + y2 - dot, 1)
        case kc.Chi2():
            return np.exp(-kernel.gamma * _ratio((x - y) ** 2, x + y, 0).sum(-1))
        case kc.Constant():
            return np.full_like(dot, kernel.value)
        case kc.FeatureMapKernel():
            return kernel.phi(X) @ kernel.phi(Y).T
        case kc.CustomKernel():
            return kernel.function(X, Y)
        case _Sum():
            return sum(exact(part, X, Y) for part in kernel.parts)
        case _Product():
            return math.prod(exact(part, X, Y) for part in kernel.parts)
        case _Power():
            return exact(kernel.kernel, X, Y) ** kernel.exponent
        case kc.Categorical():
            return (x == y).all(-1).astype(WIDE)
        case _On():
            columns = np.atleast_1d(np.arange(X.shape[1])[kernel.columns])
            return exact(kernel.kernel, X[:, columns], Y[:, columns])
        case _Rotated():
            cos, sin = np.cos(WIDE(kernel.angle)), np.sin(WIDE(kernel.angle))
            axes = np.array([[cos, -sin], [sin, cos]])
            return exact(kernel.kernel, X @ axes, Y @ axes)
        case _OnSphere():
            return exact(kernel.kernel, *(kernel.radius * _on_unit_sphere(A) for A in (X, Y)))
    raise NotImplementedError(kernel)


def assert_exact(K, kernel, X, Y=None, *, slack=1):
    """Within the promised bound, relative to the largest entry where that is above 1."""
    expected = exact(kernel, X, Y)
    assert K.shape == expected.shape
    bound = {4: 1e-5, 8: 1e-12}[K.itemsize] * slack * np.abs(expected).max(initial=1)
    assert np.abs(K - expected).max(initial=0) <= bound
