import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer

import kernelcore as kc
from calls import GENERAL, fit, output
from support import assert_close, normal
from words import LETTERS, STRINGS, WORDS, common_letters


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        np.array,
        pd.Series,
        lambda w: [*map(set, w)],
        lambda w: [[*map(ord, s)] for s in w],
    ],
)
def test_any_sequence_of_objects(form):
    assert np.array_equal(STRINGS(form(WORDS)), LETTERS @ LETTERS.T)
    assert np.array_equal(STRINGS(form(WORDS[:9]), form(WORDS)), LETTERS[:9] @ LETTERS.T)
    assert np.array_equal(STRINGS.diag(form(WORDS)), LETTERS.sum(1))


@pytest.mark.parametrize(
    "model", [m for m in GENERAL.values() if not getattr(m, "neighbors", 0)], ids=repr
)
def test_objects_reach_every_model(model):
    y = LETTERS[:60, :3].mean(1) + 0.1 * normal(60)
    words = fit(clone(model).set_params(kernel=0.5 * STRINGS), WORDS[:60], y)
    numbers = fit(clone(model).set_params(kernel=0.5 * kc.Linear()), LETTERS[:60], y)
    assert_close(output(words, WORDS), output(numbers, LETTERS), 1e-6)


def test_a_table_of_text_and_numbers():
    table = pd.DataFrame({"word": WORDS, "size": normal(200)})
    kernel = kc.CustomKernel(lambda X, Y: common_letters(X[:, 0], Y[:, 0])) * kc.RBF().on(1)
    assert_close(kernel(table), LETTERS @ LETTERS.T * kc.RBF()(normal(200)[:, None]), 1e-15)


def test_a_sparse_feature_map_of_text():
    counts = CountVectorizer(analyzer="char", binary=True).fit(WORDS)
    assert np.array_equal(kc.FeatureMapKernel(counts.transform)(WORDS), LETTERS @ LETTERS.T)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (kc.CustomKernel(lambda X, Y: 1.0), r"block has shape \(\), .* here \(6, 6\)"),
        (kc.CustomKernel(lambda X, Y: X), r"block has shape \(6, 2\)"),
        (kc.CustomKernel(lambda X, Y: X @ Y.T * np.nan), "block has 36 NaNs"),
        (kc.CustomKernel(lambda X, Y: X @ np.exp(Y).T), "not symmetric"),
        (kc.CustomKernel(lambda X, Y: X.fill(0)), "read-only"),
        (kc.CustomKernel(lambda X, Y: int("its own error")), "its own error"),
        (kc.FeatureMapKernel(lambda X: X.T), r"phi\(X\) has 2 rows for 6 samples"),
        (kc.FeatureMapKernel(lambda X: X[:, 0]), r"phi\(X\) must be 2-D"),
        (kc.FeatureMapKernel(lambda X: X * np.nan), r"phi\(X\) has 12 NaNs"),
    ],
)
def test_a_bad_function_is_a_clear_error(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel(normal(6, 2))


def test_bad_samples_are_named():
    with pytest.raises(TypeError, match="X must be a sequence of samples, not a str"):
        STRINGS("abc")
    with pytest.raises(ValueError, match="X holds text"):
        (STRINGS + kc.RBF())(WORDS)
