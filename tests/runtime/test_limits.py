"""A count past its stated limit is refused at once, by an error that names the limit."""

import numpy as np
import pytest

import kernelcore as kc
from support import TESTS, linux_only, normal, regression, run_python

X, y = regression(20_002, 2)
PAST_THE_LIMIT = {
    "neighbours": (
        1000,
        lambda count: kc.GaussianProcess(neighbors=count).fit(X, y),
    ),
    "permutations of two samples": (
        1_000_000,
        lambda count: kc.mmd_test(X, X, n_permutations=count),
    ),
    "permutations of pairs": (
        1_000_000,
        lambda count: kc.hsic_test(X, y, n_permutations=count),
    ),
    "restarts": (
        10_000,
        lambda count: kc.GaussianProcess(n_restarts=count).fit(X, y),
    ),
    "restarts of the regressor": (
        10_000,
        lambda count: kc.GaussianProcessRegressor(n_restarts_optimizer=count).fit(X, y),
    ),
    "restarts of the classifier": (
        10_000,
        lambda count: kc.GaussianProcessClassifier(n_restarts_optimizer=count).fit(X, y > 0),
    ),
    "terms": (
        10_000,
        lambda count: kc.GaussianProcess(trend="linear").fit(normal(9, count - 1), y[:9]),
    ),
    **{
        f"classes of {make.__name__}": (
            10_000,
            lambda count, make=make: make().fit(X, np.arange(len(X)) % count),
        )
        for make in (kc.SVC, kc.NuSVC, kc.KernelLogisticRegression, kc.GaussianProcessClassifier)
    },
}


@pytest.mark.parametrize(("limit", "call"), PAST_THE_LIMIT.values(), ids=PAST_THE_LIMIT)
def test_one_past_the_limit(limit, call):
    with pytest.raises(ValueError, match=f"(at most|limit is) {limit:,}"):
        call(limit + 1)
    assert f"| {limit:,}" in (TESTS.parent / "docs/accuracy.md").read_text(encoding="utf-8")


def test_any_number_of_neighbours_that_covers_all_rows_is_the_exact_process():
    near, exact = (kc.GaussianProcess(optimize=False, neighbors=count) for count in (10**9, None))
    assert np.array_equal(*(model.fit(X[:50], y[:50]).predict(X[:9]) for model in (near, exact)))


def test_too_many_pairs_of_classes_for_the_memory(free_memory):
    free_memory(2_000_000_000)
    with pytest.raises(MemoryError, match="each pair of 9,000 classes"):
        kc.SVC().fit(X, np.arange(len(X)) % 9000)


@linux_only
@pytest.mark.timed
def test_a_failed_allocation_in_the_core_is_explained():
    code = """
        import resource, numpy as np, kernelcore as kc
        X, model = np.random.default_rng(0).random((18_000, 2)), kc.SVC()
        model.fit(X[:20], np.arange(20) % 2)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 1_500_000_000, resource.RLIM_INFINITY))
        try:
            model.fit(X, np.arange(18_000) // 2)
        except MemoryError as error:
            print(error)
    """
    assert "not enough memory" in run_python(code, timeout=60, KERNELCORE_MEMORY_GB="inf")
