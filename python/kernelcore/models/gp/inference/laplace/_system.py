"""The linear systems of Newton's method, in the kernel's part u and the trend's coefficients c.

The latent values change by ``u + c · terms``. The matrix is the prior's precision plus a Hessian of
the likelihood. Conjugate gradients solve it under a factor that may be incomplete, may be of
earlier curvatures, or may leave out how several functions pull on each other.

The trend is eliminated along the directions in which u makes up for a term as far as it can. Their
information is a sum of squares, so it stays definite and right to the second order if they are off.
"""

import math
from typing import NamedTuple

import numpy as np

from ....._runtime.types import Array
from .....linalg._bordered import BorderedFactor
from .....linalg._cholesky import factor_in_place
from .....matrices._dense import finite, inner, row_dots
from .....solvers._polynomial import Estimate
from ...likelihoods._likelihood import Hessian
from ._latent import Prior, Vectors

_LEAST_PRECISION = 1e-60  # Of the largest. It keeps reciprocals and their squares finite.
_ROUGH_TOLERANCE, _FINE_TOLERANCE = 1e-2, 1e-9  # Of the directions of the trend.
_MOST_STEPS = 100
_ROUNDING = 1e-13  # Of an energy, beside the two near numbers whose difference it is.


def dot(a: Array, b: Array) -> float:
    """Unlike BLAS, it adds in one order at every thread count."""
    return float(np.einsum("ij,ij->", a, b))


def largest(values: Array) -> float:
    return max(float(values.max()), -float(values.min()))


class Position(NamedTuple):
    """The first two have a row for each latent function."""

    values: Array
    duals: Array
    coef: Array

    @property
    def vectors(self) -> Vectors:
        return Vectors(self.values, self.duals)

    def plus(self, other: "Position", length: float = 1.0) -> "Position":
        return Position(*(own + length * added for own, added in zip(self, other, strict=True)))


class System:
    """For the K that the prior has loaded. Several functions are a softmax, and have no trend."""

    def __init__(self, prior: Prior, functions: int, terms: Array, penalty: Array) -> None:
        """`penalty` is the prior precision of the trend's coefficients."""
        self.prior, self.terms, self._penalty = prior, terms, penalty
        self.factors = [prior.new_factor() for _ in range(functions)]
        self.of_terms, self._has_trend = prior.zeros(0), len(terms) > 0

    def origin(self) -> Position:
        return Position(*self.prior.zeros(len(self.factors)), np.zeros(len(self.terms)))

    def change(self, position: Position) -> Array:
        """Of the latent values."""
        if not self._has_trend:
            return position.values
        return position.values + np.einsum("i,ij->j", position.coef, self.terms)

    def product(self, a: Position, b: Position) -> float:
        """Under the prior's precision."""
        of_kernel = dot(a.duals, self.prior.paired(b.vectors))
        return of_kernel + float(a.coef @ self._penalty @ b.coef) if self._has_trend else of_kernel

    def absorb(self, curvatures: Array, *, keeps_directions: bool = False) -> None:
        """The trend's directions may stay those of near curvatures."""
        least = _LEAST_PRECISION * max(float(finite(curvatures).max()), _LEAST_PRECISION)
        for factor, own in zip(self.factors, curvatures, strict=True):
            factor.absorb(np.maximum(own, least))
        self._are_directions_fresh = not keeps_directions
        if self._has_trend and not keeps_directions:
            self._eliminate_trend(_ROUGH_TOLERANCE)

    def _eliminate_trend(self, tolerance: float) -> None:
        (factor,) = self.factors
        self.of_terms = factor.regress(self.terms, tolerance)
        self._rests = self.terms - self.of_terms.values
        self._information = inner(self._rests * factor.precisions, self._rests) + self._penalty
        self._information += inner(self.of_terms.duals, self.prior.paired(self.of_terms))
        self._trend_factor = factor_in_place(finite(self._information).copy(), shift=0)

    def estimate(self, position: Position) -> Estimate:
        """Of the trend, at the mode. It brings `of_terms` to full accuracy."""
        if not self._has_trend:
            return Estimate(np.empty((1, 0)), np.empty((0, 0)))
        self._eliminate_trend(_FINE_TOLERANCE)
        return Estimate(position.coef[None], self._information)

    def log_determinant(self) -> float:
        return sum(factor.log_determinant() for factor in self.factors)

    def variances(self) -> Array:
        """Of the latent values, with the trend's share."""
        variances = np.array([factor.variances() for factor in self.factors])
        if self._has_trend:
            if not self._are_directions_fresh:
                self._eliminate_trend(_ROUGH_TOLERANCE)
            loadings = BorderedFactor(self._trend_factor.L).forward(self._rests.T.copy())
            variances += row_dots(loadings, loadings)
        return finite(np.maximum(variances, 0))

    def _preconditioned(self, forces: Array, start: Position) -> Position:
        each = zip(self.factors, forces, start.duals, strict=True)
        steps = [factor.step(own, duals) for factor, own, duals in each]
        values, duals = (np.array(part) for part in zip(*steps, strict=True))
        if len(values) > 1:  # Labels tell nothing of the sum of the functions, which stays zero.
            values -= values.mean(axis=0)
            duals -= duals.mean(axis=0)
        if not self._has_trend:
            return Position(values, duals, start.coef)
        pulls = np.einsum("ij,j->i", self._rests, forces[0]) - self._penalty @ start.coef
        pulls += np.einsum("ij,j->i", self.prior.paired(self.of_terms), start.duals[0])
        coef = self._trend_factor._solve_rows(pulls[None])[0]
        values -= np.einsum("i,ij->j", coef, self.of_terms.values)
        duals -= np.einsum("i,ij->j", coef, self.of_terms.duals)
        return Position(values, duals, coef)

    def solve(
        self,
        forces: Array,
        start: Position,
        hessian: Hessian | None,
        share: float,
        negligible: float = 0,
    ) -> Position:
        """The step from `start` to the top of a quadratic whose slope there is `forces`.

        It leaves about that `share` of the squared error, or a `negligible` error in each latent
        value. Without a Hessian, the factors are exact. Where the quadratic has no top, the step
        still leads upwards.
        """
        rest = self._preconditioned(forces, start)
        if hessian is None:
            return rest
        total, direction, enough, last = self.origin(), rest, 0.0, math.inf
        for step in range(_MOST_STEPS):
            change = self.change(rest)
            energy = dot(forces, change) - self.product(start, rest)
            rounding = _ROUNDING * math.sqrt(dot(forces, forces) * dot(change, change))
            if not energy > max(enough, rounding) or largest(change) < negligible:
                return total.plus(rest)
            if step:
                direction = rest.plus(direction, energy / last)
                change = self.change(direction)
            image = hessian(change)
            curvature = dot(change, image) + self.product(direction, direction)
            if not curvature > 0:
                return total if step else rest
            length, enough, last = energy / curvature, enough or share * energy, energy
            total, start = total.plus(direction, length), start.plus(direction, length)
            forces = forces - length * image
            rest = self._preconditioned(forces, start)
        return total
