"""Points are prepared once, and a fitted model never answers from stale ones."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_array

import kernelcore as kc
from calls import every_general_model, fit, output
from support import assert_close, linux_only, normal, peak_bytes, regression, run_python

# Enough rows and features for panels, centred copies and a sparse index.
X, y = regression(260, 30)
X = np.where(X > -0.5, X, 0) / 3

KERNELS = {
    "distance": kc.RBF(2.0),
    "maps and norms": kc.Periodic(9.0, 3.0).on(slice(20)) * kc.Cosine() + kc.Tanimoto(),
}
either_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
either_form = pytest.mark.parametrize("form", [np.array, csr_array])

HOLDERS = {
    "X_fit_": lambda kernel, X: kc.KernelRidge(kernel=kernel).fit(X, y),
    "support_vectors_": lambda kernel, X: kc.SVC(kernel=kernel).fit(X, np.arange(260) % 3),
    "components_": lambda kernel, X: kc.Nystroem(kernel, random_state=0).fit(X),
    "centers": lambda kernel, X: kc.RKHSFunction(kernel, X, y),
}


def answer(holder, samples):
    return holder(samples) if callable(holder) else output(holder, samples)


def afresh(holder):
    return pickle.loads(pickle.dumps(holder))


def replace(holder, attribute):
    setattr(holder, attribute, getattr(holder, attribute) * 0.9)


def edit_one_value(holder, attribute):
    samples = getattr(holder, attribute)
    (samples.reshape(-1) if isinstance(samples, np.ndarray) else samples.data)[-7] += 0.5


def exchange_two_values(holder, attribute):
    samples = getattr(holder, attribute)
    values = samples.reshape(-1) if isinstance(samples, np.ndarray) else samples.data
    places = [values.argmin(), values.argmax()]
    values[places] = values[places[::-1]]


@either_kernel
@either_form
@pytest.mark.parametrize("attribute", HOLDERS)
@pytest.mark.parametrize("change", [replace, edit_one_value, exchange_two_values])
def test_a_changed_attribute_takes_effect(kernel, form, attribute, change):
    holder, batches = HOLDERS[attribute](kernel, form(X)), [form(X[:1]), form(X), X[:1], X]
    before = [answer(holder, batch) for batch in batches]
    change(holder, attribute)
    for batch, old in zip(batches, before, strict=True):
        new = answer(holder, batch)
        assert np.array_equal(new, answer(afresh(holder), batch))
        assert batch.shape[0] == 1 or not np.array_equal(new, old)


def test_a_changed_kernel_takes_effect():
    f = kc.RKHSFunction(kc.Periodic(9.0, 3.0).on([0, 1]), X, y)
    f(X)
    f.kernel.set_params(kernel__period=2.0)
    assert_close(f(X), kc.Periodic(9.0, 2.0)(X[:, :2]) @ y, 1e-12)
    f.kernel.set_params(columns=[2, 3])
    assert_close(f(X), kc.Periodic(9.0, 2.0)(X[:, 2:4]) @ y, 1e-12)


@every_general_model
def test_what_is_kept_is_not_stored_and_changes_no_bit(model):
    model = fit(model, X, y)
    stored, first = pickle.dumps(model), output(model, X)
    output(model, X[::-1].astype("f4") + 1)
    assert np.array_equal(output(model, X), first)
    assert pickle.dumps(model) == stored
    assert b"_kept" not in stored


def test_a_refit_leaves_a_copy_alone():
    model = kc.KernelRidge(kernel=kc.RBF(2.0)).fit(X, y)
    before, twin = model.predict(X), copy(model)
    model.fit(2 * X, y)
    assert_close(model.predict(X), kc.gram(X, 2 * X, kc.RBF(2.0)) @ model.dual_coef_, 1e-12)
    assert np.array_equal(twin.predict(X), before)


class Counted:
    """A feature map that notes the number of rows in each call, on its copies too."""

    def __init__(self):
        self.calls = []

    def __call__(self, samples):
        self.calls.append(len(samples))
        return np.tanh(samples)

    def __deepcopy__(self, memo):
        return copy(self)


def test_the_parts_of_a_composite_share_an_image():
    part = kc.FeatureMapKernel(phi := Counted())
    K = (part * part + part)(X, X[:9])
    assert phi.calls == [260, 9]
    single = np.tanh(X) @ np.tanh(X[:9]).T
    assert_close(K, single**2 + single, 1e-14)


def test_a_fitted_model_maps_its_samples_once():
    samples, targets = regression(1000, 1000)
    model = kc.KernelRidge(kernel=kc.Periodic(30.0)).fit(samples, targets)
    image_bytes = 2 * samples.nbytes  # Each feature becomes a point on a circle.
    assert peak_bytes(lambda: model.predict(samples[:1])) > image_bytes
    model.predict(samples[:20])
    for queries in (samples[:1], samples[:20], samples[:2]):
        assert peak_bytes(partial(model.predict, queries)) < image_bytes / 4


def test_changes_to_a_users_function_and_objects_take_effect():
    settings = {"scale": 1}

    def phi(records):
        return [[settings["scale"] * record["size"]] for record in records]

    f = kc.RKHSFunction(kc.FeatureMapKernel(phi), [{"size": 2}, {"size": 3}], [1, 10])
    assert f([{"size": 1}]).tolist() == [32]
    f.centers[0]["size"] = 5
    assert f([{"size": 1}]).tolist() == [35]
    settings["scale"] = 2
    assert f([{"size": 1}]).tolist() == [140]


def test_an_edit_that_is_undone_leaves_no_trace():
    model, row = kc.KernelRidge(kernel=kc.RBF(2.0)).fit(X, y), X[:1]
    expected = model.predict(row)
    model.X_fit_[:] = 0.5
    assert_close(model.predict(csr_array(row)), afresh(model).predict(row), 1e-12)
    model.X_fit_[:] = X
    assert_close(model.predict(csr_array(row)), expected, 1e-12)


def test_a_search_does_not_map_its_samples_at_each_step():
    kernel = 2.0 * kc.FeatureMapKernel(phi := Counted()) + kc.RBF(2.0)
    model = kc.GaussianProcess(kernel, bounds={"k2__length_scale": (1, 9)}).fit(X, y)
    assert model.n_iter_ > 5
    assert phi.calls.count(len(X)) <= 4  # The others are for scales, a sample and the diagonal.


def test_working_sets_and_pairs_of_classes_share_an_image():
    samples, targets = regression(4000)
    kernel = kc.FeatureMapKernel(phi := Counted()) + kc.RBF()
    kc.SVC(kernel=kernel).fit(samples, np.digitize(targets, [0, 1]))
    assert phi.calls == [4000]


@either_kernel
@either_form
def test_threads_race_to_prepare(kernel, form):
    model = kc.KernelRidge(kernel=kernel).fit(form(X), y)
    batches = [form(X[start:stop]) for start, stop in [(0, 260), (5, 6), (50, 250)] * 4]
    expected = [model.predict(batch) for batch in batches]
    with ThreadPoolExecutor(6) as pool:
        for _ in range(10):
            found = pool.map(afresh(model).predict, batches)
            assert all(map(np.array_equal, found, expected))


@linux_only
@pytest.mark.timed  # AddressSanitizer's allocator has a lock that a fork copies.
def test_forks_while_another_thread_prepares():
    code = """
        import os, threading, numpy as np, kernelcore as kc
        from support import regression
        X, y = regression(3000, 40)
        f = kc.RKHSFunction(kc.RBF(6.0) + kc.Cosine(), X, y)
        expected, done = f(X[:99]), threading.Event()

        def prepare_again():
            while not done.is_set():
                f.centers = X.copy()
                f(X[:99])

        threading.Thread(target=prepare_again).start()
        endings = set()
        for _ in range(20):
            if (child := os.fork()) == 0:
                os._exit(0 if np.array_equal(f(X[:99]), expected) else 1)
            endings.add(os.waitpid(child, 0)[1])
        done.set()
        print(endings)
    """
    assert run_python(code, timeout=100, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1") == "{0}"


def test_clean_sparse_input_is_neither_changed_nor_kept():
    samples = csr_array(X)
    arrays = samples.data, samples.indices, samples.indptr
    for array in arrays:
        array.flags.writeable = False
    holders = [make(KERNELS["maps and norms"], samples) for make in HOLDERS.values()]
    before = [answer(holder, samples) for holder in holders]
    samples.data.flags.writeable = True
    samples.data[:] = normal(samples.nnz)
    for holder, expected in zip(holders, before, strict=True):
        assert np.array_equal(answer(holder, csr_array(X)), expected)
