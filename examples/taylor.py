"""Inner products of Taylor features converge to the Gaussian kernel, from the origin outwards."""

import matplotlib.pyplot as plt
import numpy as np

import kernelcore as kc

kernel, x, centre = kc.RBF(1.0), np.linspace(-2, 5, 300)[:, None], [[2.0]]
exact = kernel(x, centre)[:, 0]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for degree in (1, 3, 6, 12, 24):
    psi = kc.TaylorFeatures(kernel, degree).fit(x)
    approximate = psi.transform(x) @ psi.transform(centre)[0]
    left.plot(x, approximate, label=f"degree {degree}")
    right.semilogy(x, np.abs(approximate - exact) + 1e-16)
assert np.abs(approximate - exact).max() < 1e-6

left.plot(x, exact, "k--", label="k(x, 2)")
left.set(title="ψ(x) · ψ(2)", xlabel="x")
left.legend()
right.set(title="Error", xlabel="x")
plt.show()
