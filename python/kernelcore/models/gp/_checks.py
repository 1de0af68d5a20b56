"""The methods of a fitted `GaussianProcess` that tell whether it can be trusted."""

from typing import Any

import numpy as np

from ..._input.groups import as_group_numbers
from ..._runtime.types import Array
from ..._runtime.warn import quiet
from ...kernels._base import Kernel
from ...kernels.tables._reading import label_columns
from ...kernels.tables._table import _Table
from ...stats.variogram._variogram import ModelOfSurvey, Survey
from ._fitted import FittedProcess
from .checks._cross_validation import CrossValidation, Scored
from .checks._held_out import Validation, lone_row
from .checks._importances import Importances
from .checks._semivariances import PriorOfSurvey
from .checks._standard_errors import Naming
from .checks._summary import Summary
from .checks._survey import matched
from .likelihoods._gaussian import Gaussian


class Checks(FittedProcess):
    def _group_numbers(self, groups: Any, rows: Array, terms: Array) -> Array | None:
        """Of these rows, once it is certain that the others can predict each group."""
        numbers = np.arange(len(rows))
        if groups is not None:
            numbers = as_group_numbers(groups, len(self._training.y))[rows]
            numbers = np.unique(numbers, return_inverse=True)[1]
        if not numbers.any():
            raise ValueError("cross_validate needs at least two rows, in at least two groups.")
        if len(terms) and (row := lone_row(terms, numbers)) is not None:
            left_out = "row" if groups is None else "the group of row"
            raise ValueError(
                f"Without {left_out} {rows[row]}, the trend has no estimate. Choose groups that "
                "each leave rows for every term and every output, or a simpler trend."
            )
        return None if groups is None else numbers

    @quiet
    def cross_validate(self, groups: Any = None) -> CrossValidation:
        """Predict each training row from the others, to see how good and how honest forecasts are.

        The kernel and the likelihood keep their fitted parameters, and the trend is estimated again
        each time. That takes about as long as one fit without tuning, and is exact for the exact
        process under Gaussian noise. Other models are fitted again for each of up to 32 groups.
        Beyond that they have an approximate closed form, or leave out distant groups together.

        Args:
            groups: A label for each training row, or a row of labels such as ``X // 1000``. Rows
                with the same label are left out together. Spatial blocks show how well gaps of
                their size are filled. The default, None, leaves out each row alone.

        Returns:
            A `CrossValidation`, with the forecasts, their scores and a `plot`.
        """
        observations, process = self._posed()
        training = self._training
        rows, y = np.flatnonzero(training.weights), training.y.reshape(len(training.y), -1)
        numbers = self._group_numbers(groups, rows, observations.terms)
        validation = Validation(observations, process, training.refitting(), self._posterior)
        means, variances = validation.held_out(numbers)

        offsets = 0.0 if training.offsets is None else training.offsets[rows]
        tamed = self._tamed(means, variances)
        noise = process.noise.variances(len(rows)) if process.is_gaussian else self.noise_
        weights = 1.0 if process.is_gaussian else training.weights[rows]
        table = np.full((len(Scored._fields), *y.shape), np.nan)
        for target, scale in enumerate(observations.scales):
            distribution = training.likelihood.for_forecasts(noise * scale**2, weights)
            moments = (
                (m[:, target] + offsets, v[:, target].copy())
                for m, v in ((means, variances), tamed)
            )
            table[:, rows, target] = Scored.of(distribution, y[rows, target], *moments)
        result = CrossValidation(*self._shaped(table))
        if outputs := training.outputs:
            of_rows = outputs.groups(observations.samples).of_rows
            for group, label in enumerate(outputs.labels):
                result.outputs[label] = result._of_rows(rows[of_rows == group])
        return result

    @quiet
    def _importances(self) -> Importances:
        source = self._training_set()[0]
        known, kernel = self._known(source), source.kernel

        def forecast(samples: Array) -> Array:
            return self._posterior.mean(known, samples) / self._posterior.scales

        return self._derive("importances", lambda: Importances.of(forecast, self.X_fit_, kernel))

    @property
    def feature_importances_(self) -> Array:
        """How much each column of `X` matters, as shares that add up to 1.

        A share is the mean square by which f changes when that column is taken from another
        training row. It is worked out on first use, from 500 forecasts for each column.
        """
        return self._importances().shares.copy()

    def _naming(self) -> Naming:
        training, kernel, samples = self._training, self._choice[0], self.X_fit_
        columns, of_labels, targets = None, set[int](), None
        if isinstance(kernel, Kernel) and samples.ndim == 2:
            columns = list(self._fitted_names() or (f"x{own}" for own in range(samples.shape[1])))
            of_labels = set(np.flatnonzero(label_columns(kernel, len(columns))).tolist())
        if training.y.ndim == 2:
            targets = list(self._target_names or range(training.y.shape[1]))
        outputs = training.outputs.labels if training.outputs else None
        return Naming(columns, of_labels, targets, outputs, training.likelihood)

    @quiet
    def summary(self) -> Summary:
        """Return each parameter and each coefficient of the trend, with its standard error.

        Those of the parameters come from the curvature of the likelihood that was maximised. One is
        flagged as not determined if its 95% interval spans a factor of 50 or more. Forecasts may be
        good all the same: a long length scale and the amplitude often count only through their
        ratio. Those of the trend allow for the correlation of the rows, at the fitted parameters.
        If a small survey does not determine an amplitude, they are the median over the plausible
        parameters instead. Under `normalize_y`, the constant includes `intercept_`.

        Under the kernel for tables, it also lists the columns by `feature_importances_`, each with
        what it was taken to hold.

        Returns:
            A `Summary`, which prints as a table.
        """
        observations, process = self._posed()
        training, naming, posterior = self._training, self._naming(), self._posterior
        space = training.space(process)
        lines, has_amplitudes = naming.of_parameters(
            observations, process, space, training.neighbours
        )
        if posterior.trend is not None:
            coef = self.trend_coef_.T.reshape(len(posterior.scales), -1).T
            if training.normalize and not callable(training.trend):
                coef = np.vstack([coef[:1] + self.intercept_, coef[1:]])
            plausible = None if has_amplitudes else self._plausible()
            trends = plausible.trends() if plausible else [posterior.trend]
            lines += naming.of_trend(trends, coef, posterior.scales)
        method = "restricted maximum likelihood" if observations.lost_rows else "maximum likelihood"
        if isinstance(self.kernel_, _Table):
            lines += self._importances().lines(self._fitted_names(), self.kernel_)
            method = "the likelihood of blocks of rows, under a prior"
        heading = [
            f"Gaussian process on {observations.rows:,} rows, with a {self.likelihood_} likelihood",
            f"kernel: {self.kernel_}",
            f"log marginal likelihood: {self.log_marginal_likelihood_:.2f}"
            + (f", tuned by {method}" if space.free else ""),
        ]
        return Summary._of(heading, lines)

    def _model_of_survey(self, survey: Survey) -> ModelOfSurvey:
        """For `Variogram.plot`."""
        source, samples = self._training_set()
        source.require_kernel("A precomputed kernel has no variogram. Fit with a kernel.")
        training, posterior = self._training, self._posterior
        match = matched(survey, source, samples, self._fitted_names(), training)
        scale, rows = posterior.scales[match.target], match.rows
        means = np.full(len(match.samples), np.atleast_1d(self.intercept_)[match.target])
        if posterior.trend is not None:
            means += scale * posterior.trend.at(match.samples)[:, match.target]
        if training.offsets is not None and rows is not None:
            means += training.offsets[rows]

        rows = (
            np.flatnonzero(training.weights) if rows is None else rows[training.weights[rows] > 0]
        )
        weight = float(1 / np.mean(1 / training.weights[rows])) if rows.size else 1.0
        if np.ndim(self.noise_):  # It is in the units of y.
            noise = float(np.mean(self.noise_[rows]))
        else:
            noise = float(np.mean(self._noise_at(match.samples))) * scale**2
        distribution = training.likelihood.for_forecasts(noise, weight)
        if match.has_logarithms:
            distribution = Gaussian(noise, weight)
        return PriorOfSurvey(match, source, scale, means, distribution).model(survey.values)
