"""All that keeps stored objects opening: the names that they use, and their earlier formats.

When a stored attribute changes, raise `FORMAT` and add a migration. It gets the attributes of an
object, fitted or not, and changes them in place. It must leave later attributes as they are, since
a user's subclass may have stored them without their format.
"""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .counts import MOST_NEIGHBOURS

FORMAT = 15
PACKAGE = "kernelcore"

State: TypeAlias = dict[str, Any]

# An object is stored under the name of its class. Each that is not public has its module here.
PRIVATE_CLASSES = {
    "Design": "models.gp.prior._trend",
    "DesignByOutput": "models.gp.prior._by_output",
    "DensePosterior": "models.gp.posterior._dense",
    "Features": "kernels.tables._features",
    "FittedTrend": "models.gp.prior._fitted_trend",
    "GlobalSpline": "models.splines._global",
    "LatentPosterior": "models.gp.posterior._latent",
    "LocalSpline": "models.splines._local",
    "LowRankPosterior": "models.gp.posterior._low_rank",
    "NamedLikelihood": "models.gp.likelihoods._names",
    "NeighbourPosterior": "models.gp.posterior._neighbours",
    "Outputs": "models.gp.prior._outputs",
    "Schema": "kernels.tables._schema",
    "SeriesPosterior": "models.gp.posterior._series",
    "Training": "models.gp._training",
    "_AdditiveChi2": "kernels._chi2",
    "_BinaryClassifier": "models.gp.sklearn._binary",
    "_LatentClassifier": "models.gp.sklearn._latent",
    "_On": "kernels._columns",
    "_OnSphere": "kernels._places",
    "_Pairwise": "kernels._custom",
    "_Power": "kernels._algebra",
    "_Product": "kernels._algebra",
    "_Rotated": "kernels._places",
    "_Scaled": "kernels._scaled",
    "_Spline": "kernels._splines",
    "_Sum": "kernels._algebra",
    "_Table": "kernels.tables._table",
    "_Translated": "kernels._translated",
}

# Modules that a release had, and that stored objects name. They now stand for the package. Format 1
# named the module of `gram` where that was a kernel, and cloudpickle names a subclass's base so.
FORMER_MODULES = ("kernels._gram", "models.gp._classifier", "models.gp._regressor")

_ROUNDING = 1e-12  # Of a row's noise as a factor gives it, relative to the row's variance.


def stored_class(name: str) -> Any:
    module = PRIVATE_CLASSES.get(name)
    return getattr(import_module(f"{PACKAGE}.{module}" if module else PACKAGE), name)


def _add_probabilities(state: State) -> None:
    if "probability" in state:
        return
    state["probability"] = False
    if "_coef" in state:
        state["probA_"], state["probB_"] = np.empty(0), np.empty(0)
        state["_coef"] = np.asfortranarray(state["_coef"])
        if isinstance(state["dual_coef_"], np.ndarray):
            state["dual_coef_"] = state["_coef"]


def _order_frequencies_by_feature(state: State) -> None:
    if "frequencies_" in state:
        state["frequencies_"] = np.asfortranarray(state["frequencies_"])


def _add_tolerance(state: State) -> None:
    state.setdefault("_tol", 0.0)


def _add_neighbours_and_trend(state: State) -> None:
    if "trend" in state:
        return
    state.update(neighbors=None, exact_mean=False, trend=None)
    if "dual_coef_" in state:
        state["trend_coef_"] = np.empty((0, *state["dual_coef_"].shape[1:]))


def _add_training(state: State) -> None:
    if "_choice" in state:
        unknown = {"y": None, "weights": None, "exact_mean": False}
        state.setdefault("_training", {"normalize": state["normalize_y"], **unknown})


def recovered_training(model: Any, samples: Any, prior_variances: Any) -> Any:
    """The targets and weights that a process of formats 1 to 4 lacks, from its factor L.

    They need the user's kernel and trend, which may not work yet while a pickle is being opened. So
    `update` asks for them.
    """
    posterior, noise = model._posterior, model.noise_
    if model._training.neighbours is not None or posterior.centres is not None:
        raise ValueError(
            "This model was stored by a release that did not keep its targets. Fit it again."
        )
    L = posterior.factor
    y = L @ (L.T @ model.dual_coef_) + model.intercept_
    if posterior.trend is not None:
        y += (posterior.trend.at(samples) * posterior.scales).reshape(y.shape)
    variances = np.einsum("ij,ij->i", L, L)
    noises = variances - prior_variances
    is_weighted = (abs(noises - noise) > _ROUNDING * variances) & (noises > 0)
    weights = np.divide(noise, noises, np.ones(len(L)), where=is_weighted)
    return replace(model._training, y=y, weights=weights)


def _gather_posterior(state: State) -> None:
    if "_scales" not in state:
        return
    design, near = state.pop("_design", None), state.pop("_near", None)
    trend_coef, trend_factor = state.pop("_trend_coef", None), state.pop("_trend_factor", None)
    trend = None
    if design is not None and trend_coef.size:
        parts = stored_class("Design")(**design), trend_coef, trend_factor
        trend = stored_class("FittedTrend")(*parts)
    shared = state.pop("_scales"), trend, state.pop("_centres", None)
    posterior = near and stored_class("NeighbourPosterior")(*shared, **near)
    dense = [state.pop(name, None) for name in ("_factor", "_border", "_design_coef")]
    if dense[0] is not None:
        if posterior:
            posterior.count = min(posterior.count, MOST_NEIGHBOURS)
        posterior = stored_class("DensePosterior")(*shared, *dense, approximation=posterior)
    training = {**state["_training"], "trend": design and design["kind"]}
    training.pop("confines_trend", None)
    state["_training"] = stored_class("Training")(**training, neighbours=near and near["count"])
    state["_posterior"] = posterior


def _add_jobs(state: State) -> None:
    state.setdefault("n_jobs", None)


def _add_neighbours_used(state: State) -> None:
    if "_posterior" in state:
        is_approximate = isinstance(state["_posterior"], stored_class("NeighbourPosterior"))
        state.setdefault("neighbors_", state["_posterior"].count if is_approximate else None)


def _add_likelihood(state: State) -> None:
    if "likelihood" not in state:
        state.update(likelihood="gaussian", likelihood_params=None, variational="auto")
    if "noise_" in state and "likelihood_" not in state:
        state.update(likelihood_="gaussian", likelihood_params_={"noise": state["noise_"]})


def _add_likelihood_of_training(state: State) -> None:
    gaussian = stored_class("NamedLikelihood")("gaussian", {})
    state.update(likelihood=gaussian, offsets=None, variational=False)


def _add_neighbours_of_classifier(state: State) -> None:
    state.setdefault("neighbors", None)
    if "base_estimator_" in state:
        state.setdefault("neighbors_", None)


def _add_outputs(state: State) -> None:
    state.setdefault("outputs", None)
    state.setdefault("restricted", True)


def _add_search_of_training(state: State) -> None:
    """It is not known what was tuned, so intervals stay as they were."""
    state.update(outputs=None, restricted=False, bounds=None, amplitude=1.0)


class Migration(NamedTuple):
    last_format: int  # That needs it.
    class_name: str  # It serves subclasses too.
    change: Callable[[State], None]


_MIGRATIONS = [
    Migration(1, "OneAgainstOne", _add_probabilities),
    Migration(1, "RandomFourierFeatures", _order_frequencies_by_feature),
    Migration(2, "GaussianProcess", _add_neighbours_and_trend),
    Migration(3, "KernelOperator", _add_tolerance),
    Migration(4, "GaussianProcess", _add_training),
    Migration(8, "GaussianProcess", _gather_posterior),
    Migration(9, "GaussianProcessRegressor", _add_jobs),
    Migration(10, "GaussianProcess", _add_neighbours_used),
    Migration(11, "GaussianProcess", _add_likelihood),
    Migration(11, "Training", _add_likelihood_of_training),
    Migration(11, "GaussianProcessClassifier", _add_neighbours_of_classifier),
    Migration(12, "GaussianProcess", _add_outputs),
    Migration(12, "Training", _add_search_of_training),
]


def migrate(cls: type, state: State, found_format: int = 1) -> None:
    """Bring the attributes of an object of this class to the present format."""
    if found_format == FORMAT:
        return
    if found_format > FORMAT:
        raise ValueError(
            f"This {cls.__name__} was stored in format {found_format}, and this kernelcore "
            f"reads formats up to {FORMAT}. Upgrade kernelcore."
        )
    names = {base.__name__ for base in cls.__mro__ if base.__module__.startswith(f"{PACKAGE}.")}
    for migration in _MIGRATIONS:
        if found_format <= migration.last_format and migration.class_name in names:
            migration.change(state)
