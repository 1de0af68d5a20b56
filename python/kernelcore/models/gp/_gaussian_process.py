"""Gaussian process regression."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..._estimator.base import Choice
from ..._estimator.devices import takes_gpu_arrays
from ..._estimator.targets import records_targets
from ..._input.frames import collected
from ..._input.samples import concatenate, shown_like
from ..._input.targets import as_offsets, as_targets, as_weights
from ..._input.validation import as_count, as_generator, check_choice
from ..._runtime.counts import MOST_RESTARTS
from ..._runtime.errors import NotDefinite
from ..._runtime.progress import Report, progress
from ..._runtime.types import Array, Samples
from ..._runtime.warn import holding_warnings, quiet
from ...engines._caller import present_caller
from ...kernels._base import Kernel
from ...kernels._stationary import RBF
from ...kernels._translated import for_process
from ...kernels.tables._schema import Schema
from ...kernels.tables._table import _Table
from ...matrices._sources import KernelSource, Source
from ...optimise._space import Space, as_bounds
from ._averages import Averages
from ._checks import Checks
from ._cokriging import OutputsColumn
from ._fitting import fit_process, with_tuned_amplitudes
from ._likelihood_choice import Attributes, candidates, fit_likeliest
from ._settings import Settings
from ._training import Noise, Training, centred
from .inference._choice import Route, as_neighbours, check_kernel_for_gpu
from .inference._dense import extend
from .inference.laplace._inference import Options
from .likelihoods._likelihood import NOISE
from .likelihoods._names import PARAMETERS, NamedLikelihood
from .likelihoods._student import DEGREES, StudentT
from .posterior._dense import DensePosterior
from .prior._trend import check_trend, reads_features
from .search._problem import Effort
from .tables._choice import suits_table


def _is_auto(argument: Any) -> bool:
    return isinstance(argument, str) and argument == "auto"


class _Data(NamedTuple):
    """What `fit` was given, validated."""

    X: Any
    source: Source
    samples: Samples
    y: Array
    weights: Array
    offsets: Array | None
    column: OutputsColumn | None

    @property
    def is_table(self) -> bool:
        return isinstance(self.source.kernel, _Table)


class GaussianProcess(Averages, Checks):
    """Gaussian process regression, which predicts a target together with its uncertainty.

    The model is ``y = f(x) + e``, where f is a Gaussian process whose covariance is the kernel, and
    e is independent Gaussian noise. By default, `fit` chooses a kernel, and tunes its parameters
    and the noise variance by maximising the marginal likelihood. `X` and `y` may be in any units,
    and `X` may be a raw table with text, categories, dates and missing values.

    For counts, shares, skewed amounts and readings with outliers, pass a `likelihood`.

    All arithmetic is in float64. The exact process stores the whole n x n covariance matrix, which
    takes 8 n² bytes for n samples. Where that does not fit, it is approximated in linear time and
    memory. On one feature, Matérn and periodic kernels are exact at any length.

    Given CuPy arrays or CUDA tensors, `fit` finds the exact process on their GPU, and forecasts are
    of their kind. The attributes are NumPy arrays either way.

    Args:
        kernel: The covariance of f. The default, None or ``"auto"``, chooses one that suits the
            data. It means ``1.0 * RBF(1.0)`` if `optimize` is off, or if `bounds` names a parameter
            of the kernel. It may also be a kernel object, one of scikit-learn's kernels, a
            name that `gram` accepts, a function of two samples, or ``"precomputed"``. The search
            tries the kernel's own values beside starts from the data, and gives an amplitude to
            each term that has none.
        noise: The variance of the noise, as one of the search's starts. If it is zero, it stays
            fixed. So does an array with a measured variance for each sample, which is always in the
            units of `y`. Other likelihoods give it a meaning of their own, or ignore it. With
            `outputs` it may be a dictionary by label, all of which stays fixed if any is zero.
        optimize: Whether to tune the kernel's parameters and the noise. If False, they are used as
            they are given.
        normalize_y: Whether to subtract each target's mean and divide by its standard deviation
            before fitting. The kernel, the likelihood and a single noise are then in those units,
            but predictions are still in the units of `y`. Under a noise for each sample, several
            targets are all divided by the largest of their standard deviations.
        likelihood: How an observation depends on f. Under ``"lognormal"``, its logarithm is f plus
            Gaussian noise. Under ``"student_t"``, it is f plus heavy-tailed noise whose squared
            scale is `noise`. Under ``"poisson"``, ``"negative_binomial"`` and ``"gamma"``, its mean
            is ``exp(f)``, and the shape of the last two is ``1 / noise``. Under ``"binomial"``, f
            is the log-odds of a success. The last five use Laplace's approximation.
            ``"auto"`` chooses among the first three by the marginal likelihood.
        likelihood_params: Values for the likelihood's parameters, as `likelihood_params_` shows
            them. They take the place of `noise`, and are starts if `optimize` is set. The default,
            None, gives ``"student_t"`` 4 degrees of freedom.
        variational: Whether to move from Laplace's Gaussian at the mode to the Gaussian that is
            closest to the posterior, which forecasts sparse counts and classes far better. The
            default, ``"auto"``, does so if `optimize` is set. ``"student_t"`` ignores it.
        neighbors: The least number of nearby samples on which each sample depends in Vecchia's
            approximation, up to 1,000. None gives the exact process, and so does any number of at
            least n - 1. The default, ``"auto"``, is exact on up to 2,000 samples. It tunes more
            from 30 neighbours, and then conditions exactly if the matrix takes at most half of the
            free memory. Under Laplace's approximation it does so up to 5,000 samples. A table has
            exact variances up to 4,000 rows, or 3,000 under Laplace's approximation.
        exact_mean: Whether an approximate model should have `dual_coef_` and `function_`. It then
            solves for the exact mean whatever that costs, as `KernelRidge` does. Variances and
            draws still come from the approximation.
        trend: A mean function with unknown coefficients, which counts as part of f. It may be
            ``"constant"``, ``"linear"``, ``"quadratic"``, or a function that maps samples to a
            design matrix. The coefficients are estimated by generalised least squares, and the
            predicted variances include their uncertainty. None means a mean of zero. The default,
            ``"auto"``, means ``"constant"`` if `optimize` is set, and otherwise None. Under an
            approximate mean, a constant trend is kept within the range of `y`.
        outputs: The name or the position of a column of `X` whose labels say which variable each
            row has measured. Each variable then has its own noise, trend and scale, in its own
            units. When the model tunes, each term of the kernel gets a `Coregional` of that column
            unless it has one. A factor without `on` reads the other columns, and the default
            kernel is made of Matérn terms on those. The default, None, means a single variable.
        restricted: Whether to tune by the restricted likelihood (REML), which allows for the
            estimate of the trend. Without it, variances and length scales come out too small on few
            rows. It applies to Gaussian and lognormal models, up to 2,000 rows for each term.
        bounds: A dictionary from a parameter's name to ``(low, high)`` or ``"fixed"``. A name is
            a key of `likelihood_params_` or of the fitted kernel's `get_params`, as in
            ``{"length_scale": (0.1, 10), "noise": "fixed"}``. The other parameters have wide bounds
            that follow from the data, or their own if the kernel is scikit-learn's. With
            ``{"amplitude": "fixed"}``, the kernel is given no amplitude.
        n_restarts: The number of further climbs, which start from random values within a factor of
            100 of the given ones. The search seldom needs any.
        max_iter: The largest number of steps from any one start.
        gamma: The coefficient of a named kernel that has one, as in ``exp(-gamma |x - y|²)`` for
            ``"rbf"``. It may be a number, ``"auto"`` for 1 / n_features, or ``"scale"`` for 1 /
            (n_features * X.var()). The default, None, means 1 / n_features, or 1 for ``"chi2"``.
        degree: The degree of the ``"polynomial"`` kernel. Other kernels ignore it.
        coef0: The constant term of the ``"polynomial"`` and ``"sigmoid"`` kernels.
        kernel_params: Keyword arguments for a kernel that is given as a function, or the
            ``length_scale`` and ``nu`` of ``"matern"``. The default, None, passes none.
        random_state: A seed or a NumPy generator for the restarts. With the default, None, they
            differ from fit to fit.
        verbose: Whether to show a progress bar during `fit`.

    Attributes:
        kernel_: The kernel with its fitted parameters. A term that was given an amplitude has it as
            `amplitude`, beside the attributes that it had.
        noise_: The fitted variance of the noise, or what `noise` means under the likelihood. It is
            0 under ``"poisson"`` and ``"binomial"``. With `outputs`, it is a dictionary.
        likelihood_: The name of the likelihood that was given or chosen.
        likelihood_params_: Its fitted parameters: ``"noise"``, ``"shape"`` or ``"df"``.
        log_marginal_likelihood_: The log marginal likelihood at `kernel_`, `noise_` and
            `trend_coef_`, summed over the targets. It is never the restricted one, so it compares
            trends too. If the kernel has linear terms and the trend has a constant, it is
            that of the centred columns with `neighbors` or far from zero.
        dual_coef_: The coefficient of each training sample in the predictive mean, with the shape
            of `y`. An approximate model has this attribute and `function_` only if
            `exact_mean` is set. Neither includes the trend.
        trend_coef_: The coefficients of the trend, in the units of `X` and `y`, with a row for each
            term. The terms of a named trend are ordered as in scikit-learn's `PolynomialFeatures`:
            1, the features, and then their products. A term that is a combination of the others
            gets a coefficient of 0. With `outputs`, it has a column for each of the sorted labels.
        intercept_: The mean of each target if `normalize_y` is set, and otherwise 0.
        neighbors_: The number of neighbours if the fitted model is approximate, and None if it is
            exact.
        X_fit_: The training samples.
        n_iter_: The number of steps that the best climb took, plus one for its start.
    """

    def __init__(
        self,
        kernel: Any = None,
        noise: Any = 1.0,
        optimize: bool = True,
        normalize_y: bool = False,
        *,
        likelihood: str = "gaussian",
        likelihood_params: dict[str, float] | None = None,
        variational: bool | str = "auto",
        neighbors: int | str | None = "auto",
        exact_mean: bool = False,
        trend: Any = "auto",
        outputs: str | int | None = None,
        restricted: bool = True,
        bounds: dict[str, Any] | None = None,
        n_restarts: int = 0,
        max_iter: int = 500,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.noise = noise
        self.optimize = optimize
        self.normalize_y = normalize_y
        self.likelihood = likelihood
        self.likelihood_params = likelihood_params
        self.variational = variational
        self.neighbors = neighbors
        self.exact_mean = exact_mean
        self.trend = trend
        self.outputs = outputs
        self.restricted = restricted
        self.bounds = bounds
        self.n_restarts = n_restarts
        self.max_iter = max_iter
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.likelihood in ("gaussian", "lognormal", "auto")
        tags.input_tags.allow_nan = self._takes_tables()
        return tags

    def _is_automatic(self) -> bool:
        return self.kernel is None or _is_auto(self.kernel)

    def _takes_tables(self) -> bool:
        """Whether the kernel may be the one for tables."""
        is_open = self._is_automatic() and self.outputs is None and not present_caller()
        has_level = isinstance(self.trend, str) and self.trend in ("auto", "constant")
        return (
            is_open and has_level and self.optimize and as_bounds(self.bounds).keys() <= PARAMETERS
        )

    def _choose(self) -> Choice:
        return (1.0 * RBF(), {}) if self._is_automatic() else super()._choose()

    def _own_copy(self, kernel: Any) -> Kernel:
        return for_process(clone(kernel))

    def _settings(self, likelihood: NamedLikelihood) -> Settings:
        for name in ("optimize", "normalize_y", "exact_mean", "restricted"):
            check_choice(getattr(self, name), name, False, True)
        bounds = likelihood.own_bounds(dict(as_bounds(self.bounds)))
        if _is_auto(self.likelihood) and likelihood.kind is not StudentT:
            bounds.pop(DEGREES, None)
        effort = Effort(
            most_steps=as_count(self.max_iter, "max_iter"),
            restarts=as_count(self.n_restarts, "n_restarts", low=0, high=MOST_RESTARTS),
            rng=as_generator(self.random_state),
        )
        of_likelihood = likelihood.for_fit(1.0).parameters()
        is_open = self._is_automatic() and self.outputs is None
        return Settings(
            exact_mean=self.exact_mean,
            effort=effort if self.optimize else None,
            bounds=bounds,
            chooses_kernel=is_open and bounds.keys() <= of_likelihood.keys(),
            laplace=Options(corrects=self._is_variational()),
        )

    def _likelihood(self, name: str, rows: int) -> tuple[NamedLikelihood, Noise]:
        """With the noise, which under `outputs` may be a dictionary."""
        params, noise = self.likelihood_params, self.noise
        if isinstance(params, Mapping) and isinstance(params.get(NOISE), Mapping):
            params, noise = {**params, NOISE: 1.0}, params[NOISE]
        if not isinstance(noise, Mapping):
            return NamedLikelihood.validated(name, noise, params, rows)
        if self.outputs is None:
            raise ValueError("A noise for each label needs outputs, which names their column.")
        likelihood, usual = NamedLikelihood.validated(name, 1.0, params, rows)
        return likelihood, usual if likelihood.needs_laplace else noise

    def _choose_for_outputs(self, column: OutputsColumn) -> Choice:
        if self._is_automatic():
            return column.first_kernel(), {}
        if not isinstance(kernel := self._choose()[0], Kernel):
            raise TypeError(
                f"outputs needs a kernel object such as Matern().on([0, 1]), not {kernel!r}."
            )
        kernel = column.off_column(kernel)
        return column.coregionalised(kernel) if self.optimize else kernel, {}

    def _default_for_outputs(
        self, column: OutputsColumn, samples: Samples, training: Training
    ) -> Kernel:
        """Its terms are those that suit the most plentiful variable alone."""
        assert training.outputs is not None
        rows = np.flatnonzero(training.weights)
        groups = training.outputs.groups(samples[rows])
        rows = rows[groups.of_rows == groups.counts().argmax()]
        offsets = None if training.offsets is None else training.offsets[rows]
        alone = GaussianProcess(likelihood=training.likelihood.name, neighbors=self.neighbors)

        def choose(places: Samples) -> Kernel:
            with holding_warnings():
                alone.fit(places, training.y[rows], training.weights[rows], offset=offsets)
            return alone.kernel_

        return column.default_kernel(samples, rows, choose)

    def _is_variational(self) -> bool:
        check_choice(self.variational, "variational", "auto", False, True)
        return bool(self.optimize if _is_auto(self.variational) else self.variational)

    def _trend(self) -> Any:
        if _is_auto(self.trend):
            return "constant" if self.optimize else None
        check_trend(self.trend)
        return self.trend

    @takes_gpu_arrays
    @quiet
    @records_targets
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> "GaussianProcess":
        """Tune the kernel and the likelihood if `optimize` is set, and condition on the data.

        Args:
            X: The training samples, one in each row. With ``kernel="precomputed"``, pass their
                square Gram matrix instead.
            y: The targets, of shape (n_samples,) or (n_samples, n_targets). Several targets share
                one kernel and one noise, up to a tuned scale for each, and need a Gaussian or a
                lognormal likelihood. A binomial target is the share of its trials that succeeded.
            sample_weight: A non-negative weight for each sample, whose noise variance is then
                ``noise / sample_weight``. A binomial target's weight is its number of trials, and
                a count of weight 2 is the same as two such rows. Samples of weight zero are left
                out. The default, None, gives every sample a weight of 1.
            offset: A known amount that is added to f at each sample. For counts, pass the logarithm
                of the exposure, such as a population or an area. The default, None, adds nothing.

        Returns:
            The fitted estimator.
        """
        data = self._validated(X, y, sample_weight, offset)
        with progress(self.verbose, "GaussianProcess") as report:
            attempt = partial(self._attempt, data, report)
            if _is_auto(self.likelihood):
                names = self._likelihoods_for(data)
                attributes = fit_likeliest(
                    attempt, names, data.samples, data.y, data.weights, is_table=data.is_table
                )
            else:
                attributes = attempt(self.likelihood, data.weights)
        attributes["X_fit_"] = data.source.retained(data.samples, X)
        self._record((attributes["kernel_"], {}), X, data.samples)
        self._adopt_attributes(attributes)
        return self

    def _validated(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> _Data:
        trend, takes_tables = self._trend(), self._takes_tables()
        X = collected(X) if takes_tables else X
        column = None if self.outputs is None else OutputsColumn.of(self.outputs, X)
        choice = self._choose_for_outputs(column) if column else self._choose()
        if schema := Schema.of_raw(X) if takes_tables else None:
            choice = _Table.untuned(schema), {}
        source, samples = self._training_samples(choice, X, sample_weight)
        if reads_features(trend):
            source.require_kernel('A precomputed X has no features, so trend can be "constant".')
        n = samples.shape[0]
        y, weights = as_targets(y, n).astype(float), as_weights(sample_weight, n).copy()
        offsets = None if offset is None else as_offsets(offset, n)
        first_target, rows = y.reshape(n, -1)[:, 0], np.flatnonzero(weights)
        if takes_tables and not schema and suits_table(samples, first_target, rows):
            source = KernelSource(_Table.untuned(Schema.of_numbers(X, samples.shape[1])))
        return _Data(X, source, samples, y, weights, offsets, column)

    def _likelihoods_for(self, data: _Data) -> list[str]:
        """Those that ``"auto"`` compares."""
        if not self.optimize or self.likelihood_params:
            raise ValueError(
                'likelihood="auto" tunes each likelihood, so it needs optimize=True and takes no '
                "likelihood_params. Name a likelihood instead."
            )
        is_fixed = isinstance(self.noise, Mapping) or np.ndim(self.noise) or self.noise == 0
        is_open = not (is_fixed or NOISE in as_bounds(self.bounds))
        return candidates(
            data.y[data.weights > 0],
            may_take_logarithms=is_open and data.offsets is None,
            may_use_laplace=is_open and data.column is None and not present_caller(),
        )

    def _route(self, data: _Data, rows: int, functions: int, settings: Settings) -> Route:
        neighbours = as_neighbours(self.neighbors)
        if data.is_table:
            return Route.of_table(neighbours, data.source, rows, functions)
        may_be_series = self.optimize and settings.chooses_kernel and data.samples.shape[1] == 1
        return Route.of(neighbours, data.source, rows, functions, may_be_series=may_be_series)

    def _attempt(self, data: _Data, report: Report, name: str, weights: Array) -> Attributes:
        """The attributes of a fit under the named likelihood and these weights."""
        source, samples, column = data.source, data.samples, data.column
        likelihood, noise = self._likelihood(name, len(weights))
        settings, rows = self._settings(likelihood), int(np.count_nonzero(weights))
        settings.route = route = self._route(data, rows, int(likelihood.needs_laplace), settings)
        settings.exact_mean = exact_mean = self.exact_mean or route.owes_exact_mean
        training = Training(
            data.y, weights, self.normalize_y, self._trend(), route.conditioning, exact_mean
        )
        training.likelihood, training.variational = likelihood, settings.laplace.corrects
        training.offsets = data.offsets
        training.outputs = column.outputs(source.kernel, samples, weights) if column else None
        training.restricted = self.restricted and not likelihood.needs_laplace
        training.check()
        check_kernel_for_gpu(source, samples)
        if column and self.optimize and self._is_automatic():
            choice: Choice = self._default_for_outputs(column, samples, training), {}
            source, samples = self._training_samples(choice, data.X)
        if self.optimize:
            source, settings.bounds = with_tuned_amplitudes(source, settings.bounds)
        observations, process = training.pose(source, samples, noise)
        process = centred(
            process, observations, route.tuning if self.optimize else route.conditioning
        )
        fit, tuned = fit_process(observations, process, settings, report)

        if tuned:
            free = Space(process.parameters(), settings.bounds).free
            held = {name: "fixed" for name in process.likelihood.parameters() if name not in free}
            training.factors, training.bounds = tuned.factors, settings.bounds | held
        attributes = training.attributes(fit, observations, noise)
        attributes["n_iter_"] = tuned.steps + 1 if tuned else 1
        attributes["kernel_"] = fit.process.source.kernel
        return attributes

    def _adopt_attributes(self, attributes: dict[str, Any]) -> None:
        self.__dict__.pop("dual_coef_", None)
        self.__dict__.update(attributes)
        self._reset_derived()

    @takes_gpu_arrays
    @quiet
    def update(
        self, X: Any, y: Any, *, sample_weight: Any = None, offset: Any = None
    ) -> "GaussianProcess":
        """Add observations to a fitted model, without tuning the kernel or the noise again.

        The result is the same as a fit to all the samples with `kernel_`, `noise_` and the scales
        of several targets held fixed. The exact process takes O(n²) time for each new sample. An
        approximate model, that of a long series, or one under Laplace's approximation is
        conditioned on all the samples again. A model with a precomputed kernel, or with a
        noise for each sample, cannot be updated.

        Args:
            X: The new samples, one in each row.
            y: Their targets, with the same columns as in `fit`.
            sample_weight: Their weights, as in `fit`. The default, None, gives each a weight of 1.
            offset: Their offsets, as in `fit`. The default, None, adds nothing.

        Returns:
            The same estimator, updated in place.
        """
        source, added = self._test_samples(X, will_join=True)
        source.require_kernel("A precomputed X lacks the kernel among the new rows. Fit again.")
        if np.ndim(self.noise_):
            raise ValueError(
                "update needs one noise for all rows, and this model has one for each. Fit with "
                "sample_weight instead, or fit again."
            )
        m = added.shape[0]
        if m == 0 and np.size(y) == 0:
            return self
        weights = as_weights(sample_weight, m, may_all_be_zero=True)
        targets = as_targets(self._in_fitted_order(y), m)
        old = self._training_set()[1]
        training = self._training.extended(
            targets, weights, None if offset is None else as_offsets(offset, m)
        )
        samples, noise = concatenate([old, added]), self.noise_
        # The source keeps its origin, since the factor so far belongs to that.
        observations, process = training.pose(source, samples, noise)
        fit = None
        is_dense = isinstance(self._posterior, DensePosterior) and process.is_gaussian
        if is_dense and training.neighbours is None and weights.any():
            with suppress(NotDefinite):  # A whole fit then finds the jitter, and warns.
                fit = extend(self._posterior, observations, process)
        if fit is None:
            fit, _ = fit_process(observations, process, training.refitting())
        attributes = training.attributes(fit, observations, noise)
        self._adopt_attributes(attributes | {"X_fit_": shown_like(samples, self.X_fit_)})
        return self
