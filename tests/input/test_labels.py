"""Labels keep their meaning when their type changes."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone

import kernelcore as kc
from calls import every_general_model, fit, output
from support import assert_close, normal

LABELS = kc.Categorical()
VALUES = np.array([10.0, 20.0, 30.0])


def shops(labels, dtype=None):
    return pd.DataFrame({"shop": pd.Series(labels, dtype=dtype)})


def ridge(X):
    return kc.KernelRidge(1e-9, kernel=LABELS).fit(X, VALUES[: X.shape[0]])


def column(labels, dtype):
    return np.array(labels, dtype)[:, None]


THIRDS, LARGE = [0.1, 1 / 3], [2**60 + 1, 2**61 + 1]
SAME = {
    "text, integers": (shops(["1", "2"]), shops([1, 2])),
    "text, floats": (shops(["1", "2"]), shops([1.0, 2.0])),
    "padded text": (shops(["007", " +2"]), shops([7, 2])),
    "fractions": (shops(["1.50", "1e3"]), shops([1.5, 1000])),
    "float32": (shops(THIRDS), shops(THIRDS, "float32")),
    "nullable float32": (shops(THIRDS), shops(THIRDS, "Float32")),
    "widened float32": (shops(THIRDS), shops(THIRDS, "float32").astype(float)),
    "float32, text": (shops(["0.1", "0.3333333333"]), shops(THIRDS, "float32")),
    "rounded integers": (shops([20_000_001, 30_000_001]), shops([20_000_001, 30_000_001], "f4")),
    "large integers": (shops(LARGE), shops(LARGE, float)),
    "large text": (shops(LARGE), shops([str(label) for label in LARGE])),
    "bytes": (shops(["Łódź", "01"]), shops(["Łódź".encode(), b"01"])),
    "bytes, integers": (shops([b"01", b"2"]), shops([1, 2])),
    "Decimal, floats": (shops([Decimal("0.10"), Decimal(2)]), shops([0.1, 2])),
    "Decimals": (shops([Decimal("0.10"), Decimal(2)]), shops([Decimal("0.1"), Decimal("2.0")])),
    "Decimal, text": (shops([Decimal("0.10"), Decimal(2)]), shops(["0.1", "2"])),
    "Booleans": (shops([True, False]), shops(["TRUE", "false"])),
    "categories": (shops(["1", "2"], "category"), shops([1, 2], "category")),
    "enum": (pl.DataFrame({"shop": ["1", "2"]}, {"shop": pl.Enum(["2", "1"])}), shops([1, 2])),
    "objects": (column([1, "web"], object), column(["1", "web"], str)),
    "lists": ([["1"], ["2"]], [[1], [2]]),
    "arrays": (column(["01", "2"], str), column([1, 2], float)),
    "float arrays": (column(THIRDS, float), column(THIRDS, np.float32)),
    "float16": (column(THIRDS, float), column(THIRDS, np.float16)),
}


@pytest.mark.parametrize("pair", SAME.values(), ids=SAME)
def test_a_label_of_another_type_is_matched(pair):
    for first, second in (pair, pair[::-1]):
        model = pickle.loads(pickle.dumps(kc.KernelRidge(1e-9, kernel=LABELS).fit(first, [1, 2])))
        assert_close(model.predict(second), [1, 2], 1e-6)
        assert_close(model.predict(second[1:]), [2], 1e-6)
        assert_close(model.function_(second), [1, 2], 1e-6)
        assert np.array_equal(kc.gram(first, second, LABELS), np.eye(2))
        assert np.array_equal(kc.KernelOperator(first, second, LABELS).T @ [1, 2], [1, 2])
        f, g = (kc.RKHSFunction(LABELS, centers, [1, 2]) for centers in (first, second))
        assert (f.inner(g), (f - g).norm()) == (5, 0)
        assert_close(f.project(second)(first), [1, 2], 1e-12)


NUMBERS = pd.DataFrame({"x": normal(30), "shop": np.arange(30) % 3})
TEXT = NUMBERS.assign(shop=NUMBERS["shop"].map("{:03d}".format))
MIXED = kc.RBF().on("x") * kc.Categorical().on("shop") + kc.Categorical().on("shop")
y = NUMBERS["shop"].to_numpy() / 2 + normal(30, seed=1) / 9


@every_general_model
def test_every_model(model):
    fitted = fit(clone(model).set_params(kernel=MIXED), TEXT, y)
    assert np.array_equal(output(fitted, NUMBERS), output(fitted, TEXT))


def test_a_part_of_a_fitted_kernel_knows_the_labels():
    gp = kc.GaussianProcess(MIXED, optimize=False).fit(TEXT, y)
    of_shop = kc.RKHSFunction(gp.kernel_.k2, gp.X_fit_, gp.dual_coef_)
    assert np.array_equal(of_shop(shops([0, 2])), of_shop(shops(["000", "002"])))
    assert np.array_equal(gp.kernel_(gp.X_fit_, NUMBERS), MIXED(TEXT))
    assert np.array_equal(gp.kernel_(NUMBERS, gp.X_fit_), MIXED(TEXT))
    assert pickle.dumps(MIXED) == pickle.dumps(gp.kernel)


def test_the_tests_of_distributions():
    same, other = (kc.mmd_test(TEXT, Y, MIXED, random_state=0) for Y in (TEXT[9:], NUMBERS[9:]))
    assert (other.statistic, other.pvalue) == (same.statistic, same.pvalue)
    assert np.array_equal(other.witness(NUMBERS), same.witness(TEXT))
    witness = kc.hsic_test(TEXT, TEXT["shop"], MIXED, LABELS, n_permutations=9).witness
    assert np.array_equal(witness(NUMBERS, NUMBERS["shop"]), witness(TEXT, TEXT["shop"]))


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        (["1", "2", "web"], ["app"], [0]),
        (["1", "2", "web"], ["01", "1.0", "app"], [0, 0, 0]),
        (["1", "2", "web"], [7, 8], [0, 0]),
        (["1", "2", "web"], [2, 7], [20, 0]),
        (["1", "01", "1.0"], ["1.0", "01", "1"], [30, 20, 10]),
        ([1, "1", 2], ["1", 1], [20, 10]),
        ([1, 2], ["web"], [0]),
        ([1, 2], ["2", "web", "app"], [20, 0, 0]),
        (["a", "b"], [7], [0]),
        ([0.5, 0.1], [0.5 + 1e-12, 0.1 + 1e-12], [0, 0]),
        ([0.5, 0.1], [1, 2], [0, 0]),
        (LARGE, [LARGE[0] + 1], [0]),
    ],
)
def test_new_labels_stay_new_and_distinct_ones_distinct(fitted, new, expected):
    assert ridge(shops(fitted)).predict(shops(new)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (shops(["1", "01"]), shops([1]), "could be '01' or '1'"),
        (shops([1, 2]), shops(["1.0", "1"]), "each could be 1"),
        (shops([1, 2]), shops([1, "1"]), "each could be 1"),
        (shops([2**24, 2**24 + 1]), shops([2**24], "float32"), "could be 16777216"),
        (shops([2**60, 2**60 + 1]), shops([2.0**60]), "could be"),
        (shops(["a", "b"]), shops([0, 1]), "holds numbers, and that column of .* holds text"),
        (shops([True, False]), shops(["t", "f"]), "holds text, and that column of"),
    ],
)
def test_a_doubtful_label_is_refused(first, second, message):
    for call in (ridge(first).predict, ridge(first).function_, lambda Y: LABELS(first, Y)):
        with pytest.raises(ValueError, match=f"Column 'shop' of [XY] .*{message}"):
            call(second)


def test_a_model_knows_the_labels_of_rows_that_it_has_dropped():
    model = kc.SVR(kernel=LABELS, C=99).fit(shops(["1", "01", "2"]), [0, 5, -5])
    assert model.support_.tolist() == [1, 2]
    with pytest.raises(ValueError, match="could be '01' or '1'"):
        model.predict(shops([1]))


def test_a_sum_knows_the_labels_of_both_functions():
    f = kc.RKHSFunction(LABELS, shops([1, 2]), [1, 2])
    g = kc.RKHSFunction(LABELS, shops(["01", "07"]), [10, 70])
    for labels in ([1, 2, 7], ["01", "02", "07"]):
        assert (f + g)(shops(labels)).tolist() == (g + f)(shops(labels)).tolist() == [11, 2, 70]


def test_labels_that_cannot_be_replaced_are_refused():
    ones = kc.CustomKernel(lambda A, B: np.ones((len(A), len(B))))
    with pytest.raises(ValueError, match="Column 'shop' of Y has labels of another type"):
        (ones * LABELS)(shops(["1", "2"]), shops([1, 2]))
    with pytest.raises(ValueError, match="Column 0 of X has labels of another type"):
        ridge(column(["1", "2"], str)).predict(csr_array([[1.0]]))


def test_a_label_has_one_code_among_few_and_among_many():
    words = column([*(f"Łódź {i}" for i in range(99)), "\ud800", ""], object)
    assert np.array_equal(LABELS(words, words[-3:]), np.eye(101)[:, -3:])


def test_codes_alone_match_the_usual_spellings():
    """A model that an earlier release stored has nothing else."""
    codes = ridge(shops(["1", "2.5", "web"])).X_fit_
    assert kc.RKHSFunction(LABELS, codes, VALUES)([[2.5], [1], [3]]).tolist() == [20, 10, 0]
