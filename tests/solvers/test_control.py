import signal
import subprocess
import sys

import pytest

# Long enough never to end by itself. It reports whether its workers stop once it is interrupted.
SCRIPT = """
import sys, threading, numpy as np, regtune
X = np.random.default_rng(0).normal(size=(20_000, 60))
y, svm = X[:, 0] > X[::-1, 1], regtune.LinearSVC(loss="hinge")
svm.fit(X[:200], y[:200])
grid = np.geomspace(1e-3, 1e3, 20_000)
try:
    threading.Timer(0.5, print, ["running"], {{"flush": True}}).start()
    {call}
except KeyboardInterrupt:
    print("interrupted", flush=True)
    for thread in set(threading.enumerate()) - {{threading.current_thread()}}:
        thread.join(20)
    print("idle" if threading.active_count() == 1 else threading.enumerate())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to one process")
@pytest.mark.parametrize(
    "call",
    [
        "regtune.fit_path(svm, X, y, grid=grid)",
        "regtune.scaling_study(svm, X, y, grid=grid, n_splits=9, n_jobs=2)",
    ],
)
def test_ctrl_c_reaches_the_caller_and_stops_the_kernels(call):
    command = [sys.executable, "-c", SCRIPT.format(call=call)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0].split() == ["interrupted", "idle"]
        finally:
            process.kill()
