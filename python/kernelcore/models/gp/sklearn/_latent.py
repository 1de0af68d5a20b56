"""The classifiers that scikit-learn lacks: from neighbours, with a chosen kernel, or a softmax."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...._estimator.seeds import generator_like_sklearn
from ...._runtime.types import Array, Samples
from ...._runtime.warn import quiet
from ....kernels.tables._table import _Table
from ....matrices._sources import Source
from ....optimise._space import Space
from .._fitting import fit_process
from .._observations import Observations
from .._process import Process
from .._settings import Settings
from ..inference._choice import Neighbours, Route, inference_for
from ..inference.laplace._evidence import LaplaceEvidence
from ..inference.laplace._fixed_effects import with_fixed_effects
from ..inference.laplace._inference import Laplace
from ..inference.laplace._inference import Options as LaplaceOptions
from ..likelihoods._binomial import Binomial
from ..likelihoods._links import LOGIT
from ..likelihoods._softmax import Softmax, mean_probabilities
from ..posterior._local import LocalPosterior
from ..posterior._posterior import KernelSum
from ..search._problem import Effort
from ._adapter import Adapter, as_given
from ._binary import MODE_ADVICE
from ._theta_search import Options, tuned_process

_MOST_STEPS = 500  # Of the search.


@dataclass(frozen=True)
class Task:
    """How to fit it."""

    neighbours: Neighbours
    chooses_kernel: bool
    options: Options


class _LatentClassifier(Adapter):
    """With a kernel that it has chosen, it also learns how common each class is.

    The posterior is then the closest Gaussian, as it always is under a softmax. Otherwise it is
    Laplace's, so that neighbours approximate what scikit-learn gives.
    """

    def __init__(self, kernel: Any, max_iter_predict: int) -> None:
        self.kernel = kernel
        self.max_iter_predict = max_iter_predict

    def _posed(self, source: Source, samples: Samples) -> tuple[Observations, Process]:
        labels, count = self.y_train_, len(self.classes_)
        if count > 2:
            offsets = self._levels[:, None] + np.zeros(len(labels))
            observations = replace(Observations.of(samples, labels), offsets=offsets)
            return observations, Process(source, Softmax(count))
        trend = "constant" if self._has_levels else None
        observations = Observations.of(samples, labels, trend=trend, detrends=False)
        return with_fixed_effects(observations, Binomial()), Process(source, Binomial())

    def _fit(
        self, source: Source, samples: Samples, labels: Array, task: Task
    ) -> "_LatentClassifier":
        """It refers to the samples. The labels count the classes from 0."""
        self.X_train_, self.y_train_ = samples, labels.astype(int)
        counts = np.bincount(self.y_train_)
        self.classes_, self._has_levels = np.arange(len(counts)), task.chooses_kernel
        self._levels = np.log(counts / len(labels)) * task.chooses_kernel
        observations, process = self._posed(source, source.samples(samples, "X"))
        route_of = Route.of_table if isinstance(source.kernel, _Table) else Route.of
        route = route_of(task.neighbours, source, len(labels), process.likelihood.functions)
        corrects = task.chooses_kernel or len(counts) > 2
        laplace = LaplaceOptions(self.max_iter_predict, corrects, MODE_ADVICE)
        settings = Settings(route, chooses_kernel=task.chooses_kernel, laplace=laplace)
        options, space = task.options, Space(process.parameters())
        if callable(options.optimizer) and space.free:
            inference = inference_for(observations, process, route.tuning)
            process = tuned_process(self.kernel, inference, process, space, options)
        elif options.optimizer is not None:
            rng = generator_like_sklearn(options.random_state) if options.restarts else None
            settings.effort = Effort(_MOST_STEPS, options.restarts, rng)
        fit = fit_process(observations, process.with_values({}), settings)[0]

        kernel = fit.process.source.kernel
        self.kernel_ = as_given(self.kernel, kernel)
        self._posteriors, self._coef = [fit.posterior, *fit.of_other_functions], fit.coef
        is_approximate = isinstance(fit.posterior, LocalPosterior)
        self.neighbors_ = route.conditioning if is_approximate else None
        self.log_marginal_likelihood_value_ = np.float64(fit.evidence)
        return self

    @quiet
    def log_marginal_likelihood(
        self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        def make(source: Source, samples: Samples) -> LaplaceEvidence:
            observations, process = self._posed(source, samples)
            inference = inference_for(observations, process, self.neighbors_)
            assert isinstance(inference, Laplace)
            inference.refine(process)
            return LaplaceEvidence(
                inference, process, Space(process.parameters()), is_searching=False
            )

        return self._likelihood_at(make, theta, eval_gradient, clone_kernel)

    def _moments(self, X: Any) -> tuple[Array, Array]:
        """The means and the variances, with a row for each latent function."""
        source, samples = self._resolve(self._choice, X)
        found = []
        for row, posterior in enumerate(self._posteriors):
            coef = None if self._coef is None else self._coef[row : row + 1]
            known = KernelSum(source, self.X_train_, self._kept, coef)
            found.append(posterior.mean_and_std(known, samples))
        means, deviations = np.array(found)[..., 0].swapaxes(0, 1)
        return means, deviations**2

    @quiet
    def latent_mean_and_variance(self, X: Any) -> tuple[Array, Array]:
        (means,), (variances,) = self._moments(X)
        return means, variances

    @quiet
    def predict_proba(self, X: Any) -> Array:
        means, variances = self._moments(X)
        if len(means) > 1:
            return mean_probabilities(means + self._levels[:, None], variances).T
        rarer = LOGIT.moments(-np.abs(means[0]), variances[0])[0][:, None]
        return np.where((means[0] > 0)[:, None] == [True, False], rarer, 1 - rarer)

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
