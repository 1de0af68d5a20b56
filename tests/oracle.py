"""Each kernel from its textbook formula, in extended precision."""

import numpy as np

import kernelcore as kc

WIDE = np.longdouble


def _matern(r, nu):
    s = np.sqrt(WIDE(2 * nu)) * r
    return {0.5: 1, 1.5: 1 + s, 2.5: 1 + s + s * s / 3}[nu] * np.exp(-s)


def exact(kernel, X, Y=None):
    x = np.asarray(X, WIDE)[:, None]
    y = np.asarray(X if Y is None else Y, WIDE)[None]
    if hasattr(kernel, "length_scale"):
        scaled = (x - y) / np.asarray(kernel.length_scale, WIDE)
        r2 = (scaled**2).sum(-1)
    match kernel:
        case kc.RBF() | kc.Matern(nu=np.inf):
            return np.exp(-r2 / 2)
        case kc.Matern():
            return _matern(np.sqrt(r2), kernel.nu)
        case kc.Laplacian():
            return np.exp(-np.abs(scaled).sum(-1))
        case kc.Linear():
            return (x * y).sum(-1)
        case kc.Polynomial():
            return (kernel.gamma * (x * y).sum(-1) + kernel.coef0) ** kernel.degree
    raise NotImplementedError(kernel)


def assert_exact(K, kernel, X, Y=None, *, slack=1):
    """Within the promised bound, relative to the largest entry where that is above 1."""
    expected = exact(kernel, X, Y)
    assert K.shape == expected.shape
    bound = {4: 1e-5, 8: 1e-12}[K.itemsize] * slack * np.abs(expected).max(initial=1)
    assert np.abs(K - expected).max(initial=0) <= bound
