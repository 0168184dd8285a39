import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from benchmarks import datasets, peers, report, results
from benchmarks.__main__ import measure
from benchmarks.gaps import gaps
from benchmarks.job import Answer
from benchmarks.memory import PeakMeter
from benchmarks.race import PATIENCE, race
from benchmarks.results import Measurement, Result
from benchmarks.workloads import l1_path

JOB = l1_path(datasets.correlated(80, 6, 3), "squared", 1e-2)


def result_of(workload, seconds, missing=()):
    contenders = {name: Measurement("1", [t], 1.0, [], 1e-7, 1) for name, t in seconds.items()}
    return Result(workload, "a machine", contenders, dict.fromkeys(missing, "not installed"))


def test_contenders_agree_on_the_job_and_an_absent_one_is_named(monkeypatch):
    monkeypatch.setattr(peers.shutil, "which", lambda program: None)
    result = measure("tall-lasso", [JOB], ["regtune", "scikit-learn", "glmnet"], repeats=2)
    ours, theirs = result.contenders.values()
    assert ours.chosen == theirs.chosen
    assert (ours.n_fits_checked, theirs.n_fits_checked) == (100, 1)
    assert -1e-12 < ours.worst_gap <= 1e-6
    assert "glmnet; install R" in report.notes([result])


def test_slow_contenders_run_once_and_broken_ones_drop_out(monkeypatch, tmp_path):
    Answer(chosen=1.0).save(tmp_path)
    claims = {"quick": 0.1, "slow": PATIENCE + 1}
    script = """
import shutil, sys
print("@1.0", flush=True)
for _ in sys.stdin:
    print("chatter", "@" + str({claims}["{name}"]), sep="\\n", flush=True)
shutil.copytree({answer!r}, sys.argv[1] + "/{name}")
"""

    def command(name):
        return [sys.executable, "-c", script.format(claims=claims, name=name, answer=str(tmp_path))]

    monkeypatch.setattr(peers, "command", command)
    records, missing = race([JOB], ["quick", "broken", "slow"], repeats=3)
    assert {name: len(record.seconds) for name, record in records.items()} == {
        "quick": 3,
        "slow": 1,
    }
    assert "KeyError" in missing["broken"]


def test_the_gap_of_a_spoiled_fit_is_its_true_excess():
    alpha = JOB.grid[50]
    best = Lasso(alpha, tol=1e-14).fit(JOB.X, JOB.y)
    exact = Answer(alpha, [alpha], best.coef_, best.intercept_)
    found = gaps(JOB, {"exact": exact, "spoiled": replace(exact, coef=best.coef_ * 0.9)})

    def objective(coef):
        residual = JOB.y - JOB.X @ coef - best.intercept_
        return np.mean(residual**2) / 2 + alpha * np.abs(coef).sum()

    excess = 1 - objective(best.coef_) / objective(best.coef_ * 0.9)
    assert found["exact"] == pytest.approx([0], abs=1e-7)
    assert found["spoiled"] == pytest.approx([excess], abs=1e-7)


@pytest.mark.parametrize(
    ("workload", "seconds", "missing", "met"),
    [
        ("wide-lasso", {"regtune": 1, "adelie": 2.5, "glmnet": 9}, [], True),
        ("wide-lasso", {"regtune": 1, "adelie": 1.5, "glmnet": 9}, [], False),
        ("wide-lasso", {"regtune": 1, "glmnet": 9}, ["adelie"], None),
        ("wide-lasso", {"regtune": 1}, [], None),
        ("tall-ridge", {"regtune": 7, "scikit-learn": 8, "XᵀX": 1}, [], True),
        ("tall-ridge", {"regtune": 9, "scikit-learn": 99, "XᵀX": 1}, [], False),
    ],
)
def test_the_target_is_judged_against_the_fastest_peer(workload, seconds, missing, met):
    assert result_of(workload, seconds, missing).met is met


def test_a_rerun_replaces_only_its_own_entry(tmp_path, capsys):
    file, chart = tmp_path / "results.json", tmp_path / "chart.png"
    for workload, peer_seconds in [("a9a-svm", 2), ("iris-study", 300), ("a9a-svm", 4)]:
        results.store(result_of(workload, {"regtune": 1, "scikit-learn": peer_seconds}), file)
    report.main(["--results", str(file), "--chart", str(chart)])
    assert capsys.readouterr().out.split("\n\n")[0].splitlines()[2:] == [
        "| `iris-study` | 1.00 | scikit-learn 300 | 300× | 200× | yes |",
        "| `a9a-svm` | 1.00 | scikit-learn 4.00 | 4.00× | 3× | yes |",
    ]
    assert chart.read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_the_meter_sees_a_freed_array_and_forgets_earlier_peaks():
    np.ones(25_000_000)
    meter = PeakMeter(os.getpid())
    np.ones(10_000_000)
    assert meter.megabytes() == pytest.approx(80, abs=10)
