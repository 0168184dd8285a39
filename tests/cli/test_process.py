"""What only a process of its own can show."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "regtune"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "regtune", "fit", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "sklearn", "numba", "matplotlib"}


@posix_only
def test_ctrl_c_while_writing_leaves_the_old_file_and_no_other(regtune, homes):
    regtune("fit homes.csv --alpha 1 --out model.json")
    Path("many.csv").write_text(homes.write_csv() + homes.write_csv(include_header=False) * 20_000)
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    command = [*COMMAND, "predict", "model.json", "many.csv", "--out", "out.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while set(Path().iterdir()) == before and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert set(Path().iterdir()) == before
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize("step", ["regtune.tune", "os.fsync"])
def test_ctrl_c_during_a_fit_leaves_no_file(regtune, homes, monkeypatch, step):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(step, interrupt)
    assert regtune("fit homes.csv --out model.json").status == 130
    assert [path.name for path in Path().iterdir()] == ["homes.csv"]
