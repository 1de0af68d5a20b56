"""One of each of scikit-learn's Gaussian-process kernels, for three features that are positive."""

import numpy as np
import pytest
from sklearn.gaussian_process import kernels as sk

C, WHITE = sk.ConstantKernel, sk.WhiteKernel


class Doubled(sk.RBF):
    """It changes the formula, and forgets to change `diag`."""

    def __call__(self, X, Y=None, eval_gradient=False):
        result = super().__call__(X, Y, eval_gradient)
        return tuple(2 * part for part in result) if eval_gradient else 2 * result


class Uneven(sk.WhiteKernel):
    """Noise that grows with the first feature."""

    def __call__(self, X, Y=None, eval_gradient=False):
        result, factors = super().__call__(X, Y, eval_gradient), X[:, :1]
        return (
            (result[0] * factors, result[1] * factors[..., None])
            if eval_gradient
            else result * factors
        )

    def diag(self, X):
        return super().diag(X) * X[:, 0]


def overlap(x, y, **_):
    return np.minimum(x, y).sum()


NATIVE = {
    "RBF": sk.RBF(1.3),
    "RBF with a list of one": sk.RBF([1.3]),
    "RBF per feature": C(2.0, (0.1, 30)) * sk.RBF([1.0, 2.0, 3.0], [(0.1, 9), (0.2, 9), (1, 99)]),
    **{f"Matern {nu}": sk.Matern([1.0, 2.0, 0.7], nu=nu) for nu in (0.5, 1.5, 2.5, np.inf, 0.8)},
    "RationalQuadratic": sk.RationalQuadratic(1.2, 0.6),
    "fixed": C(3.0, "fixed") * sk.RationalQuadratic(1.2, 0.6, alpha_bounds="fixed"),
    "ExpSineSquared": sk.ExpSineSquared(3.0, 19.0),
    "DotProduct": sk.DotProduct(0.5),
    "white": 2.0 * sk.RBF() + WHITE(0.3),
    "white within": (sk.DotProduct(0.7) * WHITE(0.2) + sk.RBF()) ** 2 * sk.Matern(2.0),
    "constants alone": C(0.5) + WHITE(0.7),
    "powers": sk.DotProduct(1.5) ** 3 + sk.RationalQuadratic() ** 0.4,
    **{
        f"pairwise {metric}": sk.PairwiseKernel(0.05, metric=metric)
        for metric in ("linear", "rbf", "laplacian", "poly", "sigmoid", "chi2", "cosine")
    },
    "pairwise options": sk.PairwiseKernel(
        0.3, metric="polynomial", pairwise_kernels_kwargs={"degree": 2, "coef0": 0.2}
    ),
}
IN_PYTHON = {
    "subclass": Doubled([1.0, 2.0, 3.0]),
    "subclasses within": 1.5 * Doubled(2.0) * sk.Matern() + Uneven(0.4),
    "negative power": (sk.RBF(9.0) + 4.0) ** -1 + sk.RBF(),
    "pairwise function": sk.PairwiseKernel(metric=overlap, gamma_bounds="fixed") * sk.RBF(),
}
ALL = NATIVE | IN_PYTHON
every_process_kernel = pytest.mark.parametrize("kernel", ALL.values(), ids=ALL)
