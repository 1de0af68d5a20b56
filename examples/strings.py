"""A kernel on strings counts shared triples of letters, and learns to spot a motif in DNA."""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc


@cache
def triples(text):
    return {text[i : i + 3] for i in range(len(text) - 2)}


def shared_triples(X, Y):
    return [[len(triples(a) & triples(b)) for b in Y] for a in X]


def strand(with_motif):
    letters = "".join(rng.choice(list("ACGT"), rng.integers(15, 25)))
    cut = rng.integers(len(letters) - 7)
    return letters[:cut] + "GATTACA" + letters[cut + 7 :] if with_motif else letters


rng = np.random.default_rng(0)
y = np.arange(400) % 2
strands = [strand(label) for label in y]

kernel = kc.CustomKernel(shared_triples)
assert kc.check_psd(kernel, strands[:100]).is_psd
model = kc.KernelRidge(kernel=kernel, fit_intercept=True).fit(strands[:300], y[:300])
scores, truth = model.predict(strands[300:]), y[300:]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
figure.colorbar(
    left.imshow(kernel(strands[1:60:2] + strands[0:60:2]), vmax=12), label="shared triples"
)
left.set(title="30 strands with the motif, then 30 without")
right.hist([scores[truth == 0], scores[truth == 1]], label=["without", "with the motif"])
right.set(title=f"New strands: {np.mean((scores > 0.5) == truth):.0%} right", xlabel="prediction")
right.legend()
plt.show()
