"""What `fit` does with the machine and the terminal when it is not told."""

import numpy as np
import polars as pl
import pytest
from joblib import cpu_count

from regtune import fit
from regtune.selection.runner import Runner


def table(n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 30))
    return pl.DataFrame(X).with_columns(y=X[:, 0] + random.normal(size=n_rows))


@pytest.mark.parametrize(
    ("n_rows", "jobs", "expected"), [(20_000, None, cpu_count()), (20_000, 1, 1), (200, None, 1)]
)
def test_a_large_table_gets_every_core(n_rows, jobs, expected, monkeypatch):
    workers, run = set(), Runner.map

    def noting(self, *arguments, **named):
        workers.add(self.n_workers)
        return run(self, *arguments, **named)

    monkeypatch.setattr(Runner, "map", noting)
    fit(table(n_rows), "y", jobs=jobs)
    assert max(workers) == expected


@pytest.mark.parametrize(
    ("is_terminal", "progress", "is_shown"),
    [(True, None, True), (True, False, False), (False, None, False)],
)
def test_a_terminal_shows_the_values_done(is_terminal, progress, is_shown, monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    fit(table(200), "y", progress=progress)
    assert ("100 values" in capsys.readouterr().err) == is_shown
