"""What only a process of its own can show."""

import errno
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from regtune.files.memory import check_memory

COMMAND = [sys.executable, "-m", "regtune"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "regtune", "fit", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "sklearn", "numba", "matplotlib"}


def test_a_fit_imports_neither_pandas_nor_matplotlib_but_leaves_them_importable(homes, tmp_path):
    script = (
        "import sys; from regtune.cli import main\n"
        "assert main(['fit', 'homes.csv', '--alpha', '1']) == 0\n"
        "assert not sys.modules.keys() & {'pandas', 'matplotlib', 'dask'}\n"
        "import pandas"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_the_old_file_and_no_other(regtune, homes, number):
    regtune("fit homes.csv --alpha 1 --out model.json")
    Path("many.csv").write_text(homes.write_csv() + homes.write_csv(include_header=False) * 20_000)
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    command = [*COMMAND, "predict", "model.json", "many.csv", "--out", "out.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while set(Path().iterdir()) == before and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + number
    assert set(Path().iterdir()) == before
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize("step", ["regtune.workflow.scores.tune", "os.fsync"])
def test_ctrl_c_during_a_fit_leaves_no_file(regtune, homes, monkeypatch, step):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(step, interrupt)
    assert regtune("fit homes.csv --out model.json").status == 130
    assert [path.name for path in Path().iterdir()] == ["homes.csv"]


@posix_only
def test_standard_output_by_name_is_appended_to(regtune, homes):
    regtune("fit homes.csv --alpha 1 --out model.json")
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        assert regtune(f"predict model.json homes.csv --out /dev/fd/{log.fileno()}").status == 0
    assert Path("log").read_text() == "earlier\n" + regtune("predict model.json homes.csv").out


def test_a_failed_write_names_its_file(regtune, homes, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    assert "model.json: No space" in regtune("fit homes.csv --alpha 1 --out model.json").err


def test_brackets_in_a_path_are_neither_a_pattern_nor_markup(regtune, homes):
    homes.write_parquet("a[b].parquet")
    finished = regtune("fit a[b].parquet --alpha 1 --out [red]m.json")
    assert "a[b].parquet" in finished.out
    assert regtune("predict [red]m.json a[b].parquet").table.height == 90
    assert "[/b].csv" in regtune("fit [/b].csv").error


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's account of the address space")
def test_a_cap_on_the_address_space_counts_as_the_memory(monkeypatch):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * 4096
    monkeypatch.setattr("resource.getrlimit", lambda _: (used + 10**9,) * 2)
    check_memory(1e6)
    with pytest.raises(ValueError, match="too large for memory"):
        check_memory(5e7)
