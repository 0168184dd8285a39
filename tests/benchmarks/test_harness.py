import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Lasso

from benchmarks import against_peers, datasets, peers, report, results
from benchmarks.__main__ import main, named_jobs
from benchmarks.against_peers import Race, excess
from benchmarks.job import Answer
from benchmarks.memory import PeakMeter
from benchmarks.options import Options
from benchmarks.race import Record
from benchmarks.results import Row
from benchmarks.workloads import l1_path

JOB = l1_path(datasets.correlated(80, 6, 3), "squared", 1e-2)

FAKE_WORKER = """
import shutil, sys
name, answer, folder = sys.argv[1:]
print("@1.0", flush=True)
for _ in sys.stdin:
    while name == "endless":
        pass
    print("chatter", "@" + str({"quick": 0.1, "slow": 99}[name]), sep="\\n", flush=True)
shutil.copytree(answer, folder + "/" + name)
"""


@pytest.fixture
def fake_peers(monkeypatch, tmp_path):
    Answer(chosen=1.0).save(tmp_path)
    monkeypatch.setattr(
        peers, "command", lambda name: [sys.executable, "-c", FAKE_WORKER, name, str(tmp_path)]
    )


def test_contenders_solve_one_problem_and_an_absent_one_is_named(monkeypatch):
    monkeypatch.setattr(peers.shutil, "which", lambda program: None)
    race = Race(Options(repeats=2))
    ours, theirs, absent = (race.run(name, [JOB]) for name in ("regtune", "scikit-learn", "glmnet"))
    assert ours.answers[0].chosen == theirs.answers[0].chosen
    assert float(race.excess("scikit-learn", [JOB])) < 1e-6
    assert absent is None
    assert race.notes[0].startswith("glmnet is missing; install R")
    assert not race.failed


@pytest.mark.usefixtures("fake_peers")
def test_slow_contenders_run_once_and_broken_ones_drop_out():
    race = Race(Options(repeats=3))
    for name in ("quick", "broken", "slow"):
        race.run(name, [JOB])
    runs = {name: len(each.seconds) for name, each in race.records.items()}
    assert runs == {"quick": 3, "slow": 1}
    assert "KeyError" in race.notes[0]


@pytest.mark.usefixtures("fake_peers")
def test_a_run_that_is_stopped_gives_a_bound():
    race = Race(Options(limit=0.3))
    assert race.run("endless", [JOB]).stopped
    race.records["regtune"] = Record("1", [0.1])
    assert race.seconds("endless").startswith("more than")
    assert race.ratio("endless", "regtune")[1].startswith("more than")
    assert race.ratio("regtune", "endless")[1].startswith("less than")


@pytest.mark.parametrize(("gap", "failed"), [(1e-7, False), (1e-5, True), (np.nan, True)])
def test_a_fit_that_is_not_certified_fails_the_run(monkeypatch, gap, failed):
    record = Record("1", [1.0], answers=[Answer(1.0, max_gap=gap)])
    monkeypatch.setattr(against_peers, "timed", lambda *arguments: record)
    race = Race(Options())
    race.run("regtune", [JOB])
    assert race.failed is failed


def test_the_excess_of_a_spoiled_fit_is_measured_and_ours_fails_the_run():
    alpha = JOB.grid[50]
    best = Lasso(alpha, tol=1e-14).fit(JOB.X, JOB.y)
    exact = Answer(alpha, [alpha], best.coef_, best.intercept_)
    spoiled = replace(exact, coef=best.coef_ * 0.9)

    def objective(coef):
        residual = JOB.y - JOB.X @ coef - best.intercept_
        return np.mean(residual**2) / 2 + alpha * np.abs(coef).sum()

    expected = objective(spoiled.coef) / objective(exact.coef) - 1
    assert excess(JOB, exact, spoiled) == pytest.approx([expected])
    race = Race(Options())
    race.records = {"regtune": Record("1", answers=[spoiled]), "peer": Record("1", answers=[exact])}
    race.excess("peer", [JOB])
    assert race.failed


def test_a_rerun_replaces_only_its_own_row_and_fills_the_page(tmp_path):
    file, page = tmp_path / "results.json", tmp_path / "page.md"
    page.write_text("<!-- large -->\nold\n<!-- end -->\n<!-- growth -->\nkept\n<!-- end -->\n")
    for job, ratio in [("a9a-svm", "2×"), ("iris-study", "300×"), ("a9a-svm", "4×")]:
        results.store("large", job, Row({"Times as fast": ratio}), file)
    report.main(["--results", str(file), "--into", str(page)])
    assert page.read_text("utf-8").split("\n\n")[1:] == [
        "| Job | Times as fast |\n|---|---|\n| `iris-study` | 300× |\n| `a9a-svm` | 4× |",
        "<!-- end -->\n<!-- growth -->\nkept\n<!-- end -->\n",
    ]


def test_jobs_are_named_by_group_or_alone():
    assert len(named_jobs("large")) == 15
    assert named_jobs("tall-lasso") == [("large", "tall-lasso")]
    assert named_jobs("threads/tall-lasso") == [("threads", "tall-lasso")]


def test_a_job_without_its_data_is_passed_over_with_a_reason(capsys, tmp_path):
    assert main(["a9a-svm", "--results", str(tmp_path / "results.json")]) == 1
    assert "--data" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset the peak")
def test_the_meter_sees_a_freed_array_and_forgets_earlier_peaks():
    np.ones(25_000_000)
    meter = PeakMeter(os.getpid())
    np.ones(10_000_000)
    assert meter.megabytes() == pytest.approx(80, abs=10)
