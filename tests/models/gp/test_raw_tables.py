"""The plain call on raw tables."""

import pickle
import uuid
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import partial_dependence
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import kernelcore as kc

NOISE = 0.2
GRADES = ["poor", "fair", "good", "fine"]


def table(rows, seed=0):
    """A frame of every kind of column, the function, and noisy readings of it."""
    rng = np.random.default_rng(seed)
    size, town, grade = rng.lognormal(9, 1.5, rows), *rng.integers(4, size=(2, rows))
    day, has_lift = rng.integers(300, size=rows), rng.random(rows) < 0.5
    frame = pd.DataFrame(
        {
            "size": size,
            "town": np.array(["Aa", "Bb", "Cc", "Dd"])[town],
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "lift": has_lift,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "junk": rng.normal(size=rows),
        }
    )
    f = np.log(size) * (1 + 0.3 * (town == 1)) - 2.5 * (town == 1) + np.array([0, 1, -1, 2])[town]
    f += 0.4 * grade + 0.5 * has_lift + 0.8 * (day % 7 == 5)
    for name in ("junk", "town"):
        frame[name] = frame[name].mask((rng.random(rows) < 0.5) & (town == 3))
    return frame, f, f + NOISE * rng.normal(size=rows)


X, F, Y = table(400)
NEW, NEW_F, NEW_Y = table(600, seed=1)


@pytest.fixture(scope="module")
def model():
    return kc.GaussianProcess().fit(X, Y)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return (low <= y) & (y <= high)


def is_for_tables(model):
    return "table" in str(model.kernel_)


def test_the_plain_call_finds_the_function_and_the_noise(model):
    assert rms(model.predict(NEW) - NEW_F) < 0.2
    assert model.noise_ == pytest.approx(NOISE**2, rel=0.5)
    assert 0.92 < covered(model, NEW, NEW_Y).mean() < 0.985


def test_it_beats_boosting(model):
    def encoded(frame):
        return frame.astype({"town": "category"}).assign(day=frame["day"].dt.day_of_week)

    peer = HistGradientBoostingRegressor().fit(encoded(X), Y)
    assert rms(model.predict(NEW) - NEW_F) < 0.6 * rms(peer.predict(encoded(NEW)) - NEW_F)


def test_the_kernel_is_its_formula_and_is_definite(model):
    features, weights = model.kernel_._features, model.kernel_._weights
    image, count = features.image(model.X_fit_[:60]), features.smooth
    a, w, v, b = np.split(weights, np.cumsum([1, count, len(features.columns)]))
    gaps = image[:, None] - image
    s = np.sqrt(3 * gaps[..., : 2 * count] ** 2 @ w.repeat(2))
    d = np.minimum(np.abs(gaps[..., 2 * count :]), 1)
    expected = a * (1 + s) * np.exp(-s - d @ v) + (1 - d) @ b
    expected += model.kernel_._doubts[1].sum() * 4
    assert_allclose(model.kernel_(X[:60]), expected, rtol=1e-12)
    assert np.linalg.eigvalsh(model.kernel_(pd.concat([X, NEW]))).min() > -1e-9


def test_forecasts_are_those_of_the_exact_process(model):
    C = model.kernel_(X) + model.noise_ * np.eye(len(X))
    of_ones, cross = np.linalg.solve(C, np.ones(len(X))), model.kernel_(NEW, X)
    level = of_ones @ Y / of_ones.sum()
    assert_allclose(model.predict(NEW), level + cross @ np.linalg.solve(C, Y - level), rtol=1e-8)


def with_text_dates(frame):
    return frame.assign(day=frame["day"].dt.strftime("%Y-%m-%d"))


def in_polars(frame):
    plain = pl.from_pandas(frame.astype({"grade": str}))
    return plain.with_columns(pl.col("grade").cast(pl.Enum(GRADES)), pl.col("day").dt.date())


FORMS = {
    "polars": in_polars,
    "lazy": lambda frame: in_polars(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow dtypes": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(dict.fromkeys(frame.columns.drop("grade"), object)),
    "categories": lambda frame: frame.astype({"town": "category"}),
    "text dates": with_text_dates,
    "text numbers": lambda frame: frame.assign(size=frame["size"].map(repr)),
    "offsets": lambda frame: frame.assign(day=frame["day"].dt.strftime("%Y-%m-%dT01:00:00.0+0100")),
    "periods": lambda frame: frame.assign(day=frame["day"].dt.to_period("D")),
    "words for holes": lambda frame: frame.assign(junk=frame["junk"].astype(object).fillna("?")),
    "zones": lambda f: f.assign(day=f["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "units": lambda frame: frame.assign(size=frame["size"] * 1e180, junk=1e6 + frame["junk"]),
    "useless columns": lambda frame: frame.assign(
        one=1.0, word="x", none=np.nan, key=[f"row {own}" for own in frame["size"]]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(model, form):
    change = FORMS[form]
    other = kc.GaussianProcess().fit(change(X), Y)
    assert_allclose(other.predict(change(NEW), True), model.predict(NEW, True), atol=1e-5)


@pytest.mark.parametrize("form", list(FORMS)[:-2])
def test_new_rows_may_have_another_form(model, form):
    assert_allclose(model.predict(FORMS[form](NEW)), model.predict(NEW), rtol=1e-9)


def test_the_order_of_rows_and_the_units_of_y_have_no_say(model):
    other = kc.GaussianProcess().fit(X[::-1], 1e9 + 1e4 * Y[::-1])
    assert_allclose((other.predict(NEW) - 1e9) / 1e4, model.predict(NEW), atol=1e-5)


def test_a_row_alone_is_forecast_as_in_a_batch(model):
    rows = [0, *np.flatnonzero(NEW["town"].isna())[:2]]
    alone = [np.ravel(model.predict(NEW.iloc[[row]], return_std=True)) for row in rows]
    assert_allclose(np.transpose(alone), model.predict(NEW.iloc[rows], return_std=True), rtol=1e-9)
    assert model.predict(NEW[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("name", "value"),
    [("town", "Zz"), ("size", np.nan), ("grade", "odd"), ("grade", None), ("lift", None)],
)
def test_new_labels_and_holes_widen_the_error_bars(model, name, value):
    usual = model.predict(NEW, return_std=True)[1]
    changed = NEW.assign(**{name: value})
    assert np.median(model.predict(changed, return_std=True)[1] / usual) > 1.5
    assert covered(model, changed, NEW_Y).mean() > 0.85


@pytest.mark.parametrize("others", [0, 5])
def test_later_dates_get_honest_intervals(others):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(500, others)), columns=[*"abcde"][:others])
    frame["day"] = pd.date_range("2020", periods=500)
    y = 0.05 * np.arange(500) + rng.normal(size=500)
    assert (
        covered(kc.GaussianProcess().fit(frame[:400], y[:400]), frame[400:], y[400:]).mean() > 0.85
    )


def test_a_wild_number_does_not_blow_up_a_lognormal_mean():
    fitted = kc.GaussianProcess(likelihood="lognormal").fit(X, np.exp(Y / 2))
    assert fitted.predict(NEW.assign(size=1e12)).max() < 3 * np.exp(Y / 2).max()


@pytest.mark.parametrize("form", [str, float])
def test_a_stray_word_among_amounts_is_refused(form):
    spoilt = X.assign(size=[">100", *map(form, X["size"][1:])])
    with pytest.raises(ValueError, match="Column 'size' of X must hold numbers, and it has '>100'"):
        kc.GaussianProcess().fit(spoilt, Y)


def test_values_that_are_equal_up_to_rounding_count_as_equal():
    tenths = X.assign(size=np.log(X["size"]).round().mask(np.arange(400) % 9 == 0) / 10)
    nudged = tenths.assign(size=tenths["size"] * (1 + 2e-16 * (np.arange(400) % 2)))
    clean, rounded = (kc.GaussianProcess().fit(own, Y).predict(own) for own in (tenths, nudged))
    assert_allclose(rounded, clean, atol=1e-6)


def test_copies_under_other_names_do_not_hide_the_noise():
    twice = pd.concat([X, X]).assign(key=[uuid.UUID(int=row) for row in range(800)])
    assert kc.GaussianProcess().fit(twice, np.r_[Y, Y]).noise_ == pytest.approx(NOISE**2, rel=0.5)


def test_a_column_of_holes_may_later_hold_anything():
    fitted = kc.GaussianProcess().fit(X.assign(note=None), Y)
    assert_array_equal(*(fitted.predict(NEW.assign(note=own)) for own in (None, "late")))


@pytest.mark.parametrize("row", range(3))
def test_one_wild_target_calls_for_heavy_tails(row):
    frame, _, y = table(1300)
    y[row] = 99_999 * (-1) ** row
    fitted = kc.GaussianProcess(likelihood="auto", bounds={"df": (3, 9)}).fit(frame, y)
    assert rms(fitted.predict(NEW) - NEW_F) < 0.3


def test_holes_may_carry_the_signal():
    rng = np.random.default_rng(0)
    is_missing = rng.random(100) < 0.4
    values = np.c_[np.where(is_missing, np.nan, 5.0), rng.normal(size=100)]
    fitted = kc.GaussianProcess().fit(values, is_missing + 0.05 * rng.normal(size=100))
    assert_allclose(fitted.predict([[np.nan, 0], [5, 0]]), [1, 0], atol=0.05)


def test_many_rare_labels_do_not_leak_the_target():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(150, size=(1000, 10))).astype("category")
    frame = frame.join(pd.DataFrame(rng.normal(size=(1000, 30)), columns=range(10, 40)))
    y = rng.normal(size=1000)
    fitted = kc.GaussianProcess().fit(frame[:300], y[:300])
    assert rms(fitted.predict(frame[300:]) - y[300:]) < 1.05 * y[300:].std()
    assert covered(fitted, frame[300:], y[300:]).mean() > 0.92


def test_importances_are_the_shares_of_the_variance():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 500))
    frame = pd.DataFrame({"a": a, "<b>": np.where(b > 0, "up", "down"), "c": c, "d": 1})
    fitted = kc.GaussianProcess().fit(frame, 2 * a + np.sign(b) + 0.1 * rng.normal(size=500))
    assert_allclose(fitted.feature_importances_, [0.8, 0.2, 0, 0], atol=0.04)
    summary = fitted.summary()
    assert summary["importance[a]"][0] == fitted.feature_importances_[0]
    notes = dict(zip(summary.names, summary.notes, strict=True))
    assert [notes[f"importance[{name}]"] for name in frame] == [
        "numbers",
        "labels",
        "numbers",
        "unused",
    ]
    assert "<b>" not in summary._repr_html_()
    assert not hasattr(kc.GaussianProcess(), "feature_importances_")


def test_scikit_learns_tools_take_the_raw_frame(model):
    pipeline = make_pipeline(FunctionTransformer(), kc.GaussianProcess())
    grid = {"gaussianprocess__likelihood": ["gaussian", "lognormal"]}
    assert GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y).best_score_ > 0.95
    known = X.dropna()
    effects = partial_dependence(model, known, ["town"], categorical_features=["town"]).average[0]
    assert_allclose(effects - effects[0], [0, 1.2, -1, 2], atol=0.2)


def test_the_fitted_kernel_serves_again(model):
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.kernel_ == model.kernel_
    assert_array_equal(loaded.predict(NEW, True), model.predict(NEW, True))
    again = kc.GaussianProcess(model.kernel_, model.noise_, False, trend="constant")
    updated = again.fit(X[:300], Y[:300]).update(X[300:], Y[300:])
    assert_allclose(updated.predict(NEW, True), model.predict(NEW, True), rtol=1e-7)
    assert_allclose(model.function_(NEW) + model.trend_coef_, model.predict(NEW), rtol=1e-9)
    assert kc.GaussianProcess(model.kernel_).fit(X, Y).score(NEW, NEW_F) > 0.99
    assert kc.KernelRidge(model.noise_, kernel=model.kernel_).fit(X, Y).score(NEW, NEW_F) > 0.98
    scales = model.kernel_.length_scales()
    assert scales["size"][0] / X["size"].std() < scales["junk"][0] < scales["town"][0]


def test_the_gradient_is_that_of_the_forecast(model):
    step = 1e-6 * NEW["size"][:20]
    above, below = (model.predict(NEW[:20].assign(size=NEW["size"] + s)) for s in (step, -step))
    slopes = model.predict_gradient(NEW[:20])
    assert_allclose(slopes[:, 0], (above - below) / (2 * step), rtol=1e-3)
    assert not slopes[:, 1:3].any()


def test_weights_targets_and_bounds_reach_the_search(model):
    padded = pd.concat([X, NEW[:50]]), np.r_[Y, np.full(50, 1e6)], np.r_[np.ones(400), np.zeros(50)]
    assert_allclose(kc.GaussianProcess().fit(*padded).predict(NEW), model.predict(NEW), rtol=1e-7)
    both = kc.GaussianProcess().fit(X, np.c_[Y, -1e6 * Y]).predict(NEW)
    assert rms(both / [1, -1e6] - NEW_F[:, None]) < 0.2
    assert kc.GaussianProcess(noise=0.5, bounds={"noise": "fixed"}).fit(X, Y).noise_ == 0.5
    assert kc.GaussianProcess(bounds={"noise": (1, 2)}).fit(X, Y).noise_ == pytest.approx(1)


def test_many_rows_are_tuned_in_blocks_and_forecast_from_neighbours():
    frame, _, y = table(2200, seed=2)
    fitted = kc.GaussianProcess(neighbors=15).fit(frame, y)
    assert fitted.noise_ == pytest.approx(NOISE**2, rel=0.2)
    assert rms(fitted.predict(NEW) - NEW_F) < 0.1
    exact = kc.GaussianProcess(fitted.kernel_, fitted.noise_, False, trend="constant").fit(frame, y)
    ours, theirs = (own.predict(NEW, True, include_noise=True)[1] for own in (fitted, exact))
    assert_allclose(ours, theirs, rtol=0.15)
    assert fitted.predict(NEW[:1].assign(town="Zz"), True)[1] > 0.5


@pytest.mark.parametrize("likelihood", ["poisson", "negative_binomial", "gamma", "binomial"])
def test_other_likelihoods_find_the_function(likelihood):
    rng, latent, new = np.random.default_rng(0), (F - 10) / 3, (NEW_F - 10) / 3
    y, weights, level, noise = {
        "poisson": (rng.poisson(np.exp(3 + latent)), None, 3, 0),
        "negative_binomial": (rng.poisson(rng.gamma(10, np.exp(4 + latent) / 10)), None, 4, 0.1),
        "gamma": (rng.gamma(10, np.exp(latent) / 10), None, 0, 0.1),
        "binomial": (rng.binomial(50, expit(latent)) / 50, 50, 0, 0),
    }[likelihood]
    fitted = kc.GaussianProcess(likelihood=likelihood).fit(X, y, weights)
    assert rms(fitted.predict_latent(NEW) - level - new) < 0.15
    assert fitted.noise_ == pytest.approx(noise, rel=0.3)


@pytest.mark.parametrize(
    ("count", "how"), [(2, "one_vs_rest"), (3, "one_vs_rest"), (3, "multinomial")]
)
def test_classes_get_nearly_the_true_probabilities(count, how):
    def drawn(f):
        odds = np.exp(np.outer(f - 10, np.arange(count)))
        chances = odds / odds.sum(axis=1, keepdims=True)
        return chances, (chances.cumsum(1) < np.random.default_rng(0).random((len(f), 1))).sum(1)

    fitted = kc.GaussianProcessClassifier("auto", neighbors="auto", multi_class=how)
    fitted, (chances, labels) = fitted.fit(X, drawn(F)[1]), drawn(NEW_F)
    assert log_loss(labels, fitted.predict_proba(NEW)) < log_loss(labels, chances) + 0.07
    assert fitted.summary().names[0] == "importance[size]"
    assert fitted.feature_importances_[-1] < 0.05


def test_numbers_alone_get_it_only_if_they_are_like_a_table():
    rng = np.random.default_rng(0)
    grid = np.array(list(product(np.linspace(0, 1, 3), repeat=5)))
    smooth = np.sin(grid @ [1, 2, 1, 0.5, 1]) + 1e-3 * rng.normal(size=len(grid))
    assert not is_for_tables(kc.GaussianProcess().fit(grid, smooth))
    skewed = rng.lognormal(0, 2, (300, 5))
    y = np.log(skewed[:, 0]) + (skewed[:, 1] > 1) + 0.1 * rng.normal(size=300)
    fitted = kc.GaussianProcess().fit(skewed, y)
    assert is_for_tables(fitted)
    of_frame = kc.GaussianProcess().fit(pd.DataFrame(skewed), y).predict(pd.DataFrame(skewed))
    assert_array_equal(of_frame, fitted.predict(skewed))


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_tiny_and_empty_handed_tables_fit(rows):
    assert np.isfinite(kc.GaussianProcess().fit(X[:rows], Y[:rows]).predict(NEW, True)).all()
    blank = pd.DataFrame({"word": ["x"] * rows})
    assert_allclose(kc.GaussianProcess().fit(blank, Y[:rows]).predict(blank), Y[:rows].mean())
    assert_allclose(kc.GaussianProcess().fit(X[:rows], np.full(rows, 7)).predict(NEW), 7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": np.inf}, "infinite value.*'size'"),
        ({"size": "big"}, "Column 'size' of X must hold numbers, and it has 'big'"),
        ({"day": 3.5}, "Column 'day' of X must hold dates"),
        ({"size": X["day"]}, "Column 'size' of X holds dates"),
        ({"town": np.arange(400) % 4}, "Column 'town' of X holds numbers"),
        ({"more": 1}, "has the columns"),
    ],
)
def test_bad_new_rows_are_refused_by_name(model, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.predict(X.assign(**change))


def test_a_given_kernel_refuses_text_and_holes_and_a_table_has_a_limit():
    with pytest.raises(ValueError, match="'town' of X holds text"):
        kc.GaussianProcess(kc.Matern()).fit(X, Y)
    with pytest.raises(ValueError, match="NaN"):
        kc.GaussianProcess(kc.Matern()).fit(X[["size", "junk"]], Y)
    with pytest.raises(ValueError, match="may have 1,000"):
        kc.GaussianProcess().fit(np.full((3, 1001), np.nan), Y[:3])


NOISES = {
    "gaussian": lambda f, rng: f + 0.3 * rng.normal(size=len(f)),
    "lognormal": lambda f, rng: rng.lognormal(f / 2, 0.2),
    "student_t": lambda f, rng: f + 0.2 * stats.t(1.8).rvs(len(f), rng),
}


@pytest.mark.parametrize("name", NOISES)
def test_the_likelihood_of_a_table_is_chosen_and_covers_each_quarter(name):
    rng, (frame, f, _) = np.random.default_rng(0), table(700, seed=3)
    fitted = kc.GaussianProcess(likelihood="auto").fit(frame, NOISES[name](f, rng))
    assert fitted.likelihood_ == name
    is_inside = covered(fitted, NEW, NOISES[name](NEW_F, rng))[np.argsort(fitted.predict(NEW))]
    assert is_inside.reshape(4, -1).mean(axis=1).min() > 0.87


@pytest.mark.parametrize("name", NOISES)
def test_the_likelihood_is_chosen_under_any_kernel(name):
    x = np.linspace(0, 10, 150)[:, None]
    y = NOISES[name](4 + 3 * np.sin(x[:, 0]), np.random.default_rng(0))
    chosen, named = (
        kc.GaussianProcess(kc.RBF(), likelihood=own).fit(x, y) for own in ("auto", name)
    )
    assert chosen.likelihood_ == name
    assert_array_equal(chosen.predict(x), named.predict(x))
    normalised = kc.GaussianProcess(kc.RBF(), normalize_y=True, likelihood="auto")
    assert normalised.fit(x, 1000 * y).likelihood_ == name
    with pytest.raises(ValueError, match="needs optimize=True"):
        kc.GaussianProcess(likelihood="auto", optimize=False).fit(x, y)
