"""What users have stored keeps opening."""

import pickle
import pickletools

import joblib
import numpy as np
import pytest
from sklearn.base import BaseEstimator

import kernelcore as kc
from kernelcore._runtime.migrations import FORMAT
from stored import FIXTURES, use, with_results
from support import assert_close, regression

# The fixtures were written on one instruction set, so the repeats load them under the others.
pytestmark = pytest.mark.native
# These fits are ill conditioned, so the order of a sum shows in their predictions.
TOLERANCES = {"chosen kernel": 1e-9, "float64 coefficients": 1e-8}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_released_format_opens(version):
    stored = pickle.loads((FIXTURES / f"format-{version}.pickle").read_bytes())
    assert len(stored) > 50
    for name, (thing, X, expected) in stored.items():
        assert_close(use(thing, X), expected, TOLERANCES.get(name, 1e-11))
        assert repr(thing)


def test_arrays_may_arrive_at_any_offset_of_a_message():
    """Dask sends them so. The sanitizers notice any that reach the core without being aligned."""
    stored = pickle.loads((FIXTURES / f"format-{FORMAT}.pickle").read_bytes())
    for name, (thing, X, expected) in stored.items():
        buffers = []
        message = pickle.dumps(thing, 5, buffer_callback=buffers.append)
        askew = [memoryview(bytearray(1) + buffer.raw())[1:] for buffer in buffers]
        loaded = pickle.loads(message, buffers=askew)
        assert all(v.flags.aligned for v in vars(loaded).values() if isinstance(v, np.ndarray))
        assert_close(use(loaded, X), expected, TOLERANCES.get(name, 1e-11))


def test_a_classifier_of_format_1_gains_the_later_attributes():
    model, X, _ = pickle.loads((FIXTURES / "format-1.pickle").read_bytes())["many classes"]
    assert (model.get_params()["probability"], model.probA_.size) == (False, 0)
    model.set_params(probability=True).fit(X, np.arange(12) % 2)
    assert model.predict_proba(X).shape == (12, 2)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_process_gains_the_later_attributes(version):
    stored = pickle.loads((FIXTURES / f"format-{version}.pickle").read_bytes())
    model, X, (_, std) = stored["fitted GaussianProcess"]
    assert (model.get_params()["neighbors"], model.trend_coef_.shape) == (None, (0,))
    assert np.all(model.predict(X, return_std=True, include_noise=True)[1] > std)
    assert model.sample_y(X, 2).shape == (12, 2)
    assert model.set_params(trend="constant").fit(X, X[:, 0]).trend_coef_.shape == (1,)


@pytest.mark.parametrize("version", [1, 6, 11])
def test_an_older_process_has_the_gaussian_likelihood(version):
    stored = pickle.loads((FIXTURES / f"format-{version}.pickle").read_bytes())
    model, X, (mean, _) = stored["fitted GaussianProcess"]
    assert (model.likelihood_, model.likelihood_params_) == ("gaussian", {"noise": model.noise_})
    assert_close(model.predict_interval(X).mean(axis=1), mean, 1e-11)
    assert model.update(X[:1], [0.0]).X_fit_.shape == (13, 5)


def test_an_older_process_says_which_neighbours_it_used():
    stored = pickle.loads((FIXTURES / "format-10.pickle").read_bytes())
    names = "neighbours", "all neighbours", "trend"
    assert [stored[name][0].neighbors_ for name in names] == [3, None, None]


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_stored_estimator_has_all_of_todays_parameters(version):
    stored = pickle.loads((FIXTURES / f"format-{version}.pickle").read_bytes())
    for name, (thing, _, _) in stored.items():
        if isinstance(thing, BaseEstimator):
            assert set(thing.get_params(deep=False)) <= set(vars(thing)), name


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_opening_calls_no_kernel_of_the_user(version, monkeypatch):
    """It may be a method of an object that the same pickle has yet to restore."""
    monkeypatch.setattr("stored.overlap", lambda x, y: 1 / 0)
    assert "pairwise" in pickle.loads((FIXTURES / f"format-{version}.pickle").read_bytes())


def test_an_operator_keeps_its_tolerance_and_an_older_one_is_exact():
    old, new = (pickle.loads((FIXTURES / f"format-{v}.pickle").read_bytes()) for v in (3, 4))
    assert "tol" not in repr(old["operator"][0])
    assert "tol=1e-06" in repr(new["operator with tol"][0])


@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_joblib_and_memory_maps(mmap_mode, tmp_path):
    joblib.dump(with_results(), tmp_path / "all")
    for name, (thing, X, expected) in joblib.load(tmp_path / "all", mmap_mode).items():
        assert np.array_equal(use(thing, X), expected), name


def test_every_public_class_is_covered_and_no_private_module_is_named():
    data = pickle.dumps(with_results())
    words = {word for _, word, _ in pickletools.genops(data) if isinstance(word, str)}
    classes = {name for name in kc.__all__ if isinstance(getattr(kc, name), type)}
    assert classes - words == {"Kernel", "PSDResult"}
    assert not [word for word in words if word.startswith("kernelcore.")]


def test_gram_opens_as_a_kernel_under_the_name_that_format_1_gave_it():
    assert pickle.loads(b"ckernelcore.kernels._gram\ngram\n.") is kc.gram
    assert b"kernelcore." not in pickle.dumps(kc.gram)


def test_the_bases_of_subclasses_open_under_the_modules_that_releases_gave_them():
    listed = [line.split() for line in (FIXTURES / "classes.txt").read_text().splitlines()]
    for module, name in listed:
        assert pickle.loads(f"c{module}\n{name}\n.".encode()) is getattr(kc, name)


def test_an_object_opens_by_the_name_of_its_class():
    data = b"ckernelcore\n_restore\n(VRBF\ntR(dVlength_scale\nF2.5\nsV_format\nI1\nsb."
    assert pickle.loads(data) == kc.RBF(2.5)


class PlainStateRidge(kc.KernelRidge):
    def __getstate__(self):
        return vars(self)

    def __setstate__(self, state):
        vars(self).update(state)


def test_a_subclass_may_store_its_state_in_its_own_way():
    X, y = regression(30)
    model = PlainStateRidge().fit(X, y)
    expected, data = model.predict(X), pickle.dumps(model)
    assert b"kernelcore." not in data
    assert np.array_equal(pickle.loads(data).predict(X), expected)
    restored = PlainStateRidge()
    restored.__setstate__(kc.KernelRidge().fit(X, y).__getstate__())
    assert np.array_equal(restored.predict(X), expected)


class PlainStateProcess(kc.GaussianProcess):
    def __setstate__(self, state):
        vars(self).update(state)


@pytest.mark.parametrize("version", [1, 6])
def test_such_a_subclass_opens_from_an_older_format_too(version, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(kc, "GaussianProcess", PlainStateProcess, raising=False)
        stored = pickle.loads((FIXTURES / f"format-{version}.pickle").read_bytes())
    processes = [entry for entry in stored.values() if isinstance(entry[0], PlainStateProcess)]
    assert len(processes) > 1
    for model, X, expected in processes:
        assert_close(use(model, X), expected, 1e-11)


class DoubledRidge(kc.KernelRidge):
    def predict(self, X):
        return 2 * super().predict(X)


def test_a_subclass_keeps_its_class():
    X, y = regression(30)
    model = pickle.loads(pickle.dumps(DoubledRidge().fit(X, y)))
    assert np.array_equal(model.predict(X), 2 * kc.KernelRidge().fit(X, y).predict(X))


def test_a_later_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("kernelcore._runtime.stored.FORMAT", FORMAT + 1)
        data = pickle.dumps(kc.RBF())
    with pytest.raises(ValueError, match="Upgrade kernelcore"):
        pickle.loads(data)
