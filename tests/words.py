"""Samples that are words, and a kernel in Python for them."""

import numpy as np

import kernelcore as kc

rng = np.random.default_rng(0)
WORDS = ["".join(rng.choice(list("abcdefgh"), rng.integers(1, 9))) for _ in range(200)]
LETTERS = np.array([[letter in word for letter in "abcdefgh"] for word in WORDS], float)


def common_letters(X, Y):
    assert max(len(X), len(Y)) <= 192
    return [[len(set(a) & set(b)) for b in Y] for a in X]


STRINGS = kc.CustomKernel(common_letters)
