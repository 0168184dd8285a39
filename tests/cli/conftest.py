import io
import json
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from regtune.cli import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema_length=None)

    @property
    def error(self):
        assert (self.status, self.out) == (2, "")
        return self.err


@pytest.fixture
def regtune(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder. Only the first argument is split."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture
def homes(tmp_path):
    """A table in homes.csv, whose price is 3 × area − 2 × age, plus 20 in the north, plus noise."""
    rng = np.random.default_rng(0)
    area, age = rng.uniform(40, 120, 90).round(1), rng.uniform(0, 50, 90).round(1)
    side = rng.choice(["north", "south", "west"], 90)
    price = (3 * area - 2 * age + 20 * (side == "north") + rng.normal(0, 15, 90)).round(2)
    table = pl.DataFrame({"area": area, "age": age, "side": side, "price": price})
    table.write_csv(tmp_path / "homes.csv")
    return table
