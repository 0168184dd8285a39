"""The disk cache, tried on a copy of the package in processes of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import regtune

# The logistic loss's kernel calls `log_sum`, which lives in another file.
SCRIPT = """
import sys, numpy as np
from regtune.families.logistic import Logistic
loss = Logistic().loss(np.ones((1, 3)), np.full((1, 3), 2 / np.log(2)))
print(loss.at(np.zeros((1, 3), dtype=sys.argv[1])).value[0].round(6))
"""
# Ctrl-C arrives in a callback that drops exceptions, as those of LLVM do.
SWALLOWER = """
import contextlib, signal
from numba.core import event
class Swallower(event.RecordingListener):
    def on_start(self, event):
        with contextlib.suppress(KeyboardInterrupt):
            if not self.buffer:
                self.buffer.append(event)
                signal.raise_signal(signal.SIGINT)
event.register("numba:compile", Swallower())
"""


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(regtune.__file__).parent, tmp_path / "regtune", ignore=ignore)


def start(package, dtype="float64", **environment):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment = inherited | {"PYTHONPATH": str(package.parent)} | environment
    command = [sys.executable, "-B", "-c", SCRIPT, dtype]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    return process.communicate()[0].splitlines()


def test_editing_a_constant_that_another_file_compiles_in_renames_the_cache(package):
    output(start(package))
    old_files = set(package.rglob("*.nb[ci]"))
    with (package / "families" / "log_link.py").open("a") as source:
        source.write("LARGEST_EXPONENT = 200.0\n")
    assert output(start(package)) == ["6.0"]
    assert old_files
    assert not old_files & set(package.rglob("*.nb[ci]"))


def test_editing_a_callee_cannot_leave_stale_code_in_use(package):
    assert output(start(package)) == ["6.0"]
    assert any("data loaded" in line for line in output(start(package, NUMBA_DEBUG_CACHE="1")))
    old_files = set(package.rglob("*.nb[ci]"))
    callee = package / "kernels" / "elementary.py"
    callee.write_text(callee.read_text("utf-8").replace("return np.f", "return -np.f"), "utf-8")
    assert output(start(package)) == ["-6.0"]
    assert (
        len(set(package.rglob("*.nb[ci]")) - old_files) == len(list(package.rglob("*.nb[ci]"))) == 2
    )


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_replaced(package, suffix):
    assert output(start(package)) == ["6.0"]
    (damaged,) = package.rglob(f"*.{suffix}")
    damaged.write_bytes(damaged.read_bytes()[:40])
    assert output(start(package)) == ["6.0"]
    assert output(start(package)) == ["6.0"]
    assert any("data loaded" in line for line in output(start(package, NUMBA_DEBUG_CACHE="1")))


def test_processes_that_start_at_once_on_a_cold_cache_all_succeed(package):
    for _ in ("cold", "on what they left behind"):
        processes = [
            start(package, dtype) for dtype in ("float64", "float32", "float64", "float32")
        ]
        assert [output(process) for process in processes] == [["6.0"]] * 4


def test_bounds_checking_reaches_the_kernels_even_after_an_unchecked_run(package):
    assert output(start(package)) == ["6.0"]
    script = SCRIPT.replace("zeros((1, 3)", "zeros((1, 4)")
    environment = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_BOUNDSCHECK": "1"}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", script, "float64"]
    assert b"IndexError" in subprocess.run(command, env=environment, capture_output=True).stderr


def test_it_works_with_nowhere_to_write(package, tmp_path):
    # A file in the way of each folder stops even root, whom permissions do not.
    for blocked in (package / "families" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    home = str(tmp_path / "home")
    assert output(start(package, HOME=home, XDG_CACHE_HOME=home)) == ["6.0"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_ctrl_c_is_not_swallowed_by_the_compiler(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SWALLOWER + SCRIPT, "float64"]
    assert (
        b"KeyboardInterrupt" in subprocess.run(command, env=environment, capture_output=True).stderr
    )


def test_without_the_compiler_the_kernels_run_as_python_with_the_same_results():
    script = """
import numpy as np, regtune
from regtune.common import routes
from scipy import sparse
X = np.random.default_rng(0).normal(size=(30, 4)).clip(0)
y, model = X[:, 0] > X[::-1, 1], regtune.LogisticRegression(l1_ratio=0.5, tol=1e-12)
for routes.LARGE_FACTOR.limit in (np.inf, -np.inf):
    routes.DENSE_COPY.limit = routes.LARGE_FACTOR.limit
    print(*regtune.tune(model, sparse.csr_array(X), y, grid=[1.0], cv=2).scores.ravel())
"""
    command, scores = [sys.executable, "-W", "error::RuntimeWarning", "-c", script], []
    for is_off in "01":
        printed = subprocess.check_output(command, env=os.environ | {"NUMBA_DISABLE_JIT": is_off})
        scores += [list(map(float, line.split())) for line in printed.splitlines()]
    assert scores[1:] == [pytest.approx(scores[0], abs=1e-5)] * 3
