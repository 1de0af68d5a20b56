"""Scattered data, and the splines through them from their definition in extended precision."""

import itertools

import numpy as np
import pytest

from oracle import WIDE

PROFILES = {
    "linear": lambda r: -r,
    "thin_plate_spline": lambda r: r**2 * np.log(r + (r == 0)),
    "cubic": lambda r: r**3,
    "quintic": lambda r: -(r**5),
    "multiquadric": lambda r: -np.sqrt(1 + r**2),
    "inverse_multiquadric": lambda r: 1 / np.sqrt(1 + r**2),
    "inverse_quadratic": lambda r: 1 / (1 + r**2),
    "gaussian": lambda r: np.exp(-(r**2)),
}
SCALE_INVARIANT = list(PROFILES)[:4]
every_profile = pytest.mark.parametrize("kernel", PROFILES)
# Older releases of SciPy warn of degree=-1 too.
without_polynomial = pytest.mark.filterwarnings("ignore:`degree` should not be below . when")
whole_and_local = pytest.mark.parametrize("neighbors", [None, 25])


def uniform(n, dimensions=2, seed=0):
    return np.random.default_rng(seed).random((n, dimensions))


def spread_out(n, dimensions=2, seed=0):
    """No two are much closer than the spacing, which keeps their matrices well conditioned."""
    rng, side = np.random.default_rng(seed), int(np.ceil(n ** (1 / dimensions)))
    cells = np.unravel_index(rng.permutation(side**dimensions)[:n], (side,) * dimensions)
    return (np.column_stack(cells) + 0.6 * rng.random((n, dimensions))) / side


def wave(points):
    return np.sin(6 * points[:, 0]) * np.cos(4 * points[:, -1]) + points.mean(axis=1) ** 2


def slopes_of_wave(points):
    """In the plane."""
    u, v = points.T
    waves = [6 * np.cos(6 * u) * np.cos(4 * v), -4 * np.sin(6 * u) * np.sin(4 * v)]
    return np.column_stack(waves) + points.mean(axis=1, keepdims=True)


def options(kernel, points):
    """With an epsilon of about 1 over the spacing, if the kernel needs one."""
    n, dimensions = points.shape
    epsilon = None if kernel in SCALE_INVARIANT else n ** (1 / dimensions)
    return {"kernel": kernel, "epsilon": epsilon}


def entries(kernel, X, Y, epsilon=1):
    squares = ((X.astype(WIDE)[:, None] - Y.astype(WIDE)) ** 2).sum(axis=2)
    return PROFILES[kernel](WIDE(epsilon) * np.sqrt(squares))


def monomials(points, degree):
    axes = range(points.shape[1])
    factors = (itertools.combinations_with_replacement(axes, k) for k in range(degree + 1))
    columns = [points[:, list(each)].prod(axis=1) for each in itertools.chain(*factors)]
    return np.array(columns, points.dtype).reshape(-1, len(points)).T


def bordered(y, kernel, degree, shift=0, epsilon=1):
    A, P = (
        entries(kernel, y, y, epsilon) + np.eye(len(y)) * shift,
        monomials(y.astype(WIDE), degree),
    )
    return np.block([[A, P], [P.T, np.zeros((P.shape[1],) * 2)]])


def by_definition(y, d, x, kernel, degree, shift=0, epsilon=1):
    """By refinement of a solve in float64. The points are of about the size of 1."""
    system = bordered(y, kernel, degree, shift, epsilon)
    wanted, solution = np.r_[d, np.zeros(len(system) - len(y))], np.zeros(len(system), WIDE)
    for _ in range(4):
        solution += np.linalg.solve(
            system.astype(float), (wanted - system @ solution).astype(float)
        )
    return np.c_[entries(kernel, x, y, epsilon), monomials(x.astype(WIDE), degree)] @ solution
