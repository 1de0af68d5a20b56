"""Seeded synthetic data."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer

from .._harness import Array
from . import Split


def normal(rows: int, features: int, dtype: Any = float, seed: int = 0) -> Array:
    return np.random.default_rng(seed).normal(size=(rows, features)).astype(dtype)


def standardised(features: Any, target: Any) -> tuple[Array, Array]:
    """With the rows in one fixed random order."""
    X, y = (np.asarray(values, dtype=float) for values in (features, target))
    order = np.random.default_rng(0).permutation(len(y))
    X, y = ((values - values.mean(0)) / values.std(0) for values in (X, y))
    return np.ascontiguousarray(X[order]), y[order]


def regression(rows: int, features: int) -> tuple[Array, Array]:
    """A table whose columns follow four hidden factors, with a smooth and noisy target."""
    rng = np.random.default_rng(features)
    hidden = rng.normal(size=(rows, 4))
    X = hidden @ rng.normal(size=(4, features)) + 0.2 * rng.normal(size=(rows, features))
    signal = np.sin(hidden[:, 0]) + hidden[:, 1] * np.tanh(hidden[:, 2])
    return standardised(X, signal + 0.2 * rng.normal(size=rows))


def blobs(rows: int, features: int, classes: int, spread: float = 1) -> tuple[Array, Array]:
    """A standard normal cloud for each class, around a centre with this standard deviation."""
    rng = np.random.default_rng(0)
    labels = np.concatenate([rng.permutation(classes) for _ in range(0, rows, classes)])[:rows]
    centres = rng.normal(0, spread, (classes, features))
    return rng.normal(centres[labels]), labels


def text(rows: int, classes: int) -> tuple[Any, Array]:
    """Documents as TF-IDF rows, and their classes.

    Each has 120 words of 30,000. Ten are from the 300 of its class, and the rest follow Zipf's law.
    """
    vocabulary, length, topical, topic_size, stop_words = 30_000, 120, 10, 300, 200
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    frequency = np.arange(1, vocabulary + 1) ** -1.05
    words = rng.choice(vocabulary, (rows, length), p=frequency / frequency.sum())
    topics = rng.integers(stop_words, vocabulary, (classes, topic_size))
    picks = rng.integers(0, topic_size, (rows, topical))
    words[:, :topical] = np.take_along_axis(topics[labels], picks, axis=1)
    places = np.arange(rows).repeat(length), words.ravel()
    counts = csr_matrix((np.ones(words.size), places), (rows, vocabulary))
    return csr_matrix(TfidfTransformer().fit_transform(counts)), labels


def rough_field(rows: int, test_rows: int) -> Split:
    """Waves of many lengths on the unit square, which add up to a rough surface, and some noise."""
    rng = np.random.default_rng(0)
    X = rng.random((rows + test_rows, 2))
    y = 0.1 * rng.normal(size=len(X))
    for wavenumber in np.geomspace(3, 3000, 100):
        direction, phase = rng.uniform(0, 2 * math.pi, 2)
        along = X[:, 0] * math.cos(direction) + X[:, 1] * math.sin(direction)
        y += np.cos(wavenumber * along + phase) / math.sqrt(wavenumber)
    return Split.at(rows, "in a square", X, y)


def noisy_field(rows: int, test_rows: int) -> Split:
    """A surface like a draw under Matérn 3/2, with noise of a sixth of its variance."""
    rng, waves = np.random.default_rng(0), 500
    frequencies = 10 * rng.normal(size=(2, waves)) / np.sqrt(rng.chisquare(3, waves) / 3)
    phases, weights = rng.uniform(0, 2 * math.pi, waves), rng.normal(0, 1.7 / waves**0.5, waves)
    X = rng.random((rows + test_rows, 2))
    parts = np.array_split(X, 1 + len(X) // 5000)
    surface = np.concatenate([np.cos(part @ frequencies + phases) @ weights for part in parts])
    return Split.at(rows, "noisy places", X, surface + 0.5 * rng.normal(size=len(X)))


def latent_field(rows: int) -> tuple[Array, Array]:
    """Places in the unit square, and nearly a draw from ``1.44 * Matern(0.1, nu=1.5)`` at them."""
    rng, waves = np.random.default_rng(0), 2000
    frequencies = rng.normal(size=(2, waves)) / np.sqrt(rng.chisquare(3, waves) / 3) / 0.1
    phases = 2 * math.pi * rng.random(waves)
    weights = 1.2 * math.sqrt(2 / waves) * rng.normal(size=waves)
    X = rng.random((rows, 2))
    parts = np.array_split(X, 1 + rows // 5000)
    return X, np.concatenate([np.cos(part @ frequencies + phases) @ weights for part in parts])


def series(rows: int, test_rows: int) -> Split:
    """Hourly readings of a slow wave with a drift, under heavy noise. Times are in days."""
    rng = np.random.default_rng(0)
    days = np.r_[np.arange(rows), rng.uniform(0, rows, test_rows)] / 24
    y = 0.01 * days + 5 * np.sin(days / 58) + 3 * rng.normal(size=len(days))
    return Split.at(rows, "readings", days[:, None], y)


def places(layout: str, rows: int, features: int) -> Array:
    """About so many in the unit cube. They are clustered, or lie around two gaps."""
    rng = np.random.default_rng(features)
    if layout == "clustered":
        centres, sizes = rng.random((25, features)), np.geomspace(0.01, 0.1, 25)[:, None]
        clusters = rng.integers(25, size=rows)
        return rng.normal(centres[clusters], sizes[clusters])
    side = round((1.12 * rows) ** (1 / features))
    X = (np.indices((side,) * features).reshape(features, -1).T + 0.5) / side
    X = X if layout == "grid" else rng.random(X.shape)
    gaps = np.linalg.norm(X - 0.35, axis=1), 2 * np.linalg.norm(X - 0.8, axis=1)
    return X[np.minimum(*gaps) > 0.09 * features]
