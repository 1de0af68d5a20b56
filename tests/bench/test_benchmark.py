"""The benchmark's command line, its reports, and each suite at a small scale."""

import ast
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pytest
from scipy.io import savemat

from kernelcore._runtime.native import core
from kernelcore.bench import suites
from kernelcore.bench.__main__ import main
from kernelcore.bench._measure import _timed_with_sampled_memory
from support import regression

SMALL = "--scale=0.02", "--rounds=1", "--window=0"


@pytest.fixture
def run(tmp_path):
    """Runs the benchmark with some options, and returns the rows of its JSON."""

    def rows(*options):
        main([*SMALL, f"--json={tmp_path}/b.json", *options])
        return json.loads((tmp_path / "b.json").read_text())["results"]

    return rows


@pytest.fixture
def published(tmp_path):
    """The option for a folder of made-up data sets, under the names of the published ones."""
    X, y = regression(3000, 2)
    arrays = {"x": X.T, "meas": y[:, None], "xtrg": X[:500].T + 0.01, "truetrg": y[:500, None]}
    for name in ("sim", "sat"):
        savemat(tmp_path / f"heaton19{name}.mat", arrays)
    for name in ("pol", "kin40k", "protein"):
        np.savetxt(tmp_path / f"{name}.csv.gz", np.c_[X, np.ones(3000), y], delimiter=",")
    return f"--data={tmp_path}"


def errors(rows, *beginnings):
    """Of the rows whose work begins so. Each beginning must have a row, and each row a figure."""
    groups = [[row["error"] for row in rows if row["work"].startswith(b)] for b in beginnings]
    assert all(group and None not in group for group in groups)
    return np.concatenate(groups)


def test_the_quick_run_writes_a_table_without_targets_json_and_a_plot(run, tmp_path, capsys):
    rows = run(f"--plot={tmp_path}/b.png")
    table = capsys.readouterr().out
    assert len(rows) > 15
    for row in rows:
        assert row["work"] in table
        assert row["speed_up"] == row["peer_seconds"] / row["seconds"]
        assert row["error"] < (1e-5 if "float32" in row["work"] else 1e-8)
    assert not re.search(r"\b(target|met|MISSED)\b", table)
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")


def test_bytes_and_bits_can_be_timed_without_extensions(run):
    try:
        rows = run("--suite=narrow", "--plain")
    finally:
        core.allow_extensions(True)
    assert errors(rows, "RBF uint8", "Tanimoto bool").max() < 1e-14
    assert rows[0]["note"] == "widening multiply-adds"


def test_a_named_suite_shows_its_targets(run, capsys):
    rows = run("--suite=solve")
    assert len(re.findall(r"\dx (met|MISSED)", capsys.readouterr().out)) == len(rows)


def test_the_gp_suite_reads_its_folder_and_is_bounded_on_more_cores(tmp_path, published):
    """It has a process of its own, since the tally stays on. Some rows add up two timed steps."""
    options = "--suite=gp", published, "--cores=16", f"--json={tmp_path}/b.json"
    command = [sys.executable, "-Werror", "-m", "kernelcore.bench", *SMALL, *options]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = json.loads((tmp_path / "b.json").read_text())["results"]
    rmses = [float(found[1]) for row in rows if (found := re.search(r"RMSE ([\d.]+)", row["note"]))]
    assert (len(rows), len(rmses)) == (72, 12)
    assert max(rmses[2:]) < 0.8  # The first two are of very noisy series.
    assert errors(rows[:4:2], "likelihood").max() < 1e-9
    assert errors(rows, "KernelRidge").max() < 1e-8
    assert table.count("x on 16 cores") == len(rows)
    for spread in (row["spread"] for row in rows):
        assert 0 < spread["serial"] <= spread["path"]
        assert spread["bound"] == spread["work"] / spread["path"] < 16


@pytest.mark.parametrize(
    "option",
    ["--suite=none", "--scale=0", "--window=-1", "--cores=1", "--data=.", "--plot=b.txt"],
)
def test_a_bad_option_is_refused_before_anything_runs(option, capsys):
    with pytest.raises(SystemExit):
        main([option])
    assert capsys.readouterr().out == ""


def test_a_new_file_is_a_new_suite(run, tmp_path, monkeypatch):
    code = "from .._harness import Result\ndef run(bench): yield Result('new work', 1.0)"
    (tmp_path / "novel.py").write_text(code)
    monkeypatch.setattr(suites, "__path__", [*suites.__path__, str(tmp_path)])
    assert [row["work"] for row in run("--suite=novel")] == ["new work"]


def test_suites_and_workloads_import_only_the_public_library():
    paths = list(Path(suites.__file__).parents[1].glob("*/*.py"))
    assert len(paths) > 14
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level <= 2, path
                assert not (node.module or "").startswith("kernelcore"), path
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "kc":
                assert not node.attr.startswith("_"), path


@pytest.mark.filterwarnings("ignore:The kernel sees no neighbours")
def test_kernels_and_fits_agree_with_their_peers(run):
    rows = run("--suite", "kernels", "large", "choose")
    assert errors(rows, "Matern", "Laplacian", "Chi2", "2 RBF", "RBF sparse").max() < 1e-10
    assert errors(rows, "KernelRidge 300 ", "auto", "NystroemRidge", "KernelPCA 160 ").max() < 1e-6


@pytest.mark.filterwarnings("ignore:The `probability` parameter")
def test_the_svm_suite_agrees_with_libsvm(run):
    notes = " ".join(row["note"] for row in run("--suite=svm") if row["peer"] == "LIBSVM")
    shares = [float(share) for share in re.findall(r"([\d.]+)% of test labels", notes)]
    assert len(shares) == 2
    assert min(shares) > 98


def test_the_scale_suite_notes_the_memory_of_each_call(run):
    rows = run("--suite=scale", "--scale=0.005")
    assert [row["note"].endswith(" GB") for row in rows] == [True] * 10


def test_the_serve_suite_times_each_model_on_one_row_and_on_many(run):
    rows = run("--suite=serve")
    assert [row["work"].endswith(", 1 row") for row in rows[:16]] == [True, False] * 8
    assert [row["peer"] for row in rows] == ["scikit-learn"] * 16 + ["FMA peak"] * 2


def test_the_defaults_suite_holds_the_plain_call_to_brute_force(run):
    starts, units, *_ = run("--suite=defaults", "--scale=0.01")
    assert starts["note"].startswith("100.0% within 1")
    assert units["error"] < 0.01


def test_the_process_suite_agrees_with_its_peers(run):
    rows = run("--suite=process")
    assert len(rows) == 7
    assert errors(rows, "classifier", "update").max() < 1e-6


def test_the_threads_suite_times_each_call_on_one_thread_too(run):
    rows = run("--suite=threads", "--scale=0.002")
    assert [row["peer"] for row in rows] == ["one thread"] * 12


@pytest.mark.gpu
def test_the_gpu_suite_measures_its_errors(run, cp):
    pytest.importorskip("torch")
    rows = run("--suite=gpu")
    assert errors(rows, "RBF float32", "K @ v float32").max() < 1e-5
    assert errors(rows, "K @ v float64", "KernelRidge").max() < 1e-8


def test_the_sums_suite_measures_its_errors(run):
    rows = run("--suite=sums")
    assert sum(row["peer"] == "all pairs" for row in rows) == 6
    products = "K @ v 4000 x 2", "K @ v 4000 x 3", "K @ v 40000 x 2"
    assert 0 < errors(rows, *products, "KernelRidge").max() < 1e-6


def test_the_splines_suite_agrees_with_scipy_and_keeps_its_misfits(run):
    rows = run("--suite=splines", "--scale=0.01")
    assert errors(rows, "all kernels", "neighbors", "thin_plate_spline", "linear").max() < 1e-8
    assert errors(rows, "smoothing")[0] < 0.05


def test_the_tables_suite_compares_errors_and_gives_the_coverage(run):
    rows = {row["work"]: row["note"] for row in run("--suite=tables")}
    assert float(rows["all 2 tables"].split()[0]) < 0.96
    assert "lognormal covers 0.9" in rows['synthetic rents, likelihood="auto"']


def test_the_kriging_suite_holds_leaving_out_to_refits(run):
    rows = run("--suite=kriging", "--scale=0.003")
    dense, from_neighbours = errors(rows, "leave-one-out")
    assert dense < 1e-8
    assert from_neighbours < 0.05
    assert sum("coverage" in row["note"] for row in rows if "25 sites" in row["work"]) == 3


def test_the_stats_suite_agrees_with_its_peers(run):
    rows = run("--suite=stats")
    assert len(rows) == 8
    exact_peers = [row for row in rows if row["peer"] != "scikit-learn"]
    assert errors(exact_peers, "density 400 ", "density 20000 ").max() < 1e-6


def test_the_everyday_suite_ends_with_its_mean_and_its_worst_row(run):
    *rows, summary = run("--suite=everyday", "--cases=4")
    rows = [row for row in rows if row["peer"] == "scikit-learn"]
    assert len(rows) == 15 + 3 * 4
    assert summary["speed_up"] == pytest.approx(geometric_mean(row["speed_up"] for row in rows))
    assert min(rows, key=lambda row: row["speed_up"])["work"] in summary["note"]


@pytest.mark.timed
def test_samples_see_memory_that_a_call_frees_before_it_ends():
    def call():
        held = np.ones(25_000_000)
        time.sleep(0.2)
        return held.nbytes

    timing = _timed_with_sampled_memory(call)
    assert timing.memory == pytest.approx(timing.value, rel=0.05)
