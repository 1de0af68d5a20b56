import json
import re
from importlib.metadata import distribution
from statistics import geometric_mean

import numpy as np
import pytest
from scipy.io import savemat

import kernelcore as kc
from kernelcore._runtime.config import configuration
from kernelcore._runtime.native import ISA
from support import regression, run_python


def test_matrices_need_numpy_alone():
    code = """
        import sys, kernelcore as kc
        kc.cholesky(kc.gram([[1, 2], [3, 4]])).solve([1, 2])
        kc.mmd_test([[1], [2]], [[3], [5]])
        print(sorted({"scipy", "sklearn", "pandas", "narwhals", "tqdm"} & set(sys.modules)))
    """
    assert run_python(code) == "[]"


def test_show_config(capsys):
    kc.show_config()
    assert f"instruction set: {ISA}" in capsys.readouterr().out


def bundled(name):
    return distribution("kernelcore").read_text(f"licenses/{name}")


def test_the_wheel_names_what_it_bundles_and_carries_their_terms():
    notice = bundled("BUNDLED.txt")
    assert f"Eigen {configuration()['Eigen']}," in notice
    assert re.search(r"pybind11 \d+\.\d+", notice)
    assert "Mozilla" in bundled("eigen/NOTICE")
    assert "Redistributions in binary form" in bundled("pybind11/LICENSE")


def test_the_core_has_the_tested_eigen():
    assert configuration()["Eigen"] == "3.4.1"


def test_unknown_names_are_attribute_errors():
    with pytest.raises(AttributeError, match="no attribute 'Ridge'"):
        _ = kc.Ridge


def small_benchmark(*options):
    code = f"""
        import runpy, sys, kernelcore.bench._measure as measure
        measure.PAUSE = measure.WINDOW = 0
        measure.timed.__defaults__, measure.fastest.__defaults__ = (0,), (0, 0)
        sys.argv[1:] = "--scale=0.02", "--rounds=1", *{options}
        runpy.run_module("kernelcore.bench", run_name="__main__")
    """
    return run_python(code)


def test_the_serve_suite_times_each_model_on_one_row_and_on_many(tmp_path):
    small_benchmark("--suite=serve", f"--json={tmp_path}/b.json")
    results = json.loads((tmp_path / "b.json").read_text())["results"]
    assert [result["work"].endswith(", 1 row") for result in results[:16]] == [True, False] * 8
    assert [result["peer"] for result in results] == ["scikit-learn"] * 16 + ["FMA peak"] * 2


def test_the_defaults_suite_holds_the_plain_call_to_brute_force(tmp_path):
    small_benchmark("--suite=defaults", "--scale=0.01", f"--json={tmp_path}/b.json")
    starts, units, *_ = json.loads((tmp_path / "b.json").read_text())["results"]
    assert starts["note"].startswith("100.0% within 1")
    assert units["error"] < 0.01


def test_the_process_suite_agrees_with_its_peers(tmp_path):
    small_benchmark("--suite=process", f"--json={tmp_path}/b.json")
    results = json.loads((tmp_path / "b.json").read_text())["results"]
    assert len(results) == 6
    assert max(result["error"] or 0 for result in results) < 1e-6


def test_the_gp_suite_reads_its_folder(tmp_path):
    X, y = regression(3000, 2)
    for name in ("sim", "sat"):
        arrays = {"x": X.T, "meas": y[:, None], "xtrg": X[:500].T + 0.01, "truetrg": y[:500, None]}
        savemat(tmp_path / f"heaton19{name}.mat", arrays)
    for name in ("pol", "kin40k", "protein"):
        np.savetxt(tmp_path / f"{name}.csv.gz", np.c_[X, np.ones(3000), y], delimiter=",")
    small_benchmark("--suite=gp", f"--data={tmp_path}", f"--json={tmp_path}/b.json")
    results = json.loads((tmp_path / "b.json").read_text())["results"]
    errors = [float(e) for row in results for e in re.findall(r"RMSE ([\d.]+)", row["note"])[:1]]
    assert (len(results), len(errors)) == (12, 8)
    assert max(errors) < 0.8


def test_the_sums_suite_measures_its_errors(tmp_path):
    small_benchmark("--suite=sums", f"--json={tmp_path}/b.json")
    results = json.loads((tmp_path / "b.json").read_text())["results"]
    assert sum(row["peer"] == "all pairs" for row in results) == 6
    assert 0 < max(row["error"] or 0 for row in results) < 1e-6


def test_the_stats_suite_agrees_with_its_peers(tmp_path):
    small_benchmark("--suite=stats", f"--json={tmp_path}/b.json")
    results = json.loads((tmp_path / "b.json").read_text())["results"]
    assert len(results) == 8
    assert max(row["error"] or 0 for row in results if row["peer"] != "scikit-learn") < 1e-6


def test_the_benchmark_writes_a_table_json_and_a_plot(tmp_path):
    table = small_benchmark(f"--json={tmp_path}/b.json", f"--plot={tmp_path}/b.png")
    results = json.loads((tmp_path / "b.json").read_text())["results"]
    assert len(results) > 15
    for result in results:
        assert result["work"] in table
        assert result["speed_up"] == result["peer_seconds"] / result["seconds"]
        assert result["error"] < (1e-5 if "float32" in result["work"] else 1e-8)
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")


def test_the_benchmark_bounds_each_speed_up_on_more_cores(tmp_path):
    table = small_benchmark("--suite=solve", "--cores=16", f"--json={tmp_path}/b.json")
    results = json.loads((tmp_path / "b.json").read_text())["results"]
    assert table.count("x on 16 cores") == len(results) == 2
    for spread in (result["spread"] for result in results):
        assert 0 < spread["serial"] <= spread["path"]
        assert spread["bound"] == spread["work"] / spread["path"] < 16


def test_the_everyday_suite_ends_with_its_mean_and_its_worst_row(tmp_path):
    small_benchmark("--suite=everyday", "--cases=4", f"--json={tmp_path}/b.json")
    *rows, summary = json.loads((tmp_path / "b.json").read_text())["results"]
    rows = [row for row in rows if row["peer"] == "scikit-learn"]
    assert len(rows) == 15 + 3 * 4
    assert summary["speed_up"] == pytest.approx(geometric_mean(row["speed_up"] for row in rows))
    assert min(rows, key=lambda row: row["speed_up"])["work"] in summary["note"]
