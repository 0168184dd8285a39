import os
import subprocess
import sys

#: One model stands for all, since each of the others would compile kernels of its own.
WARM_UP = """
import sys
import regtune
from regtune.cli import main, warmup
warmup._estimators = lambda: [regtune.Lasso()]
sys.exit(main(["warmup"]))
"""
TUNE = """
import numpy as np, scipy.sparse as sp, regtune
random = np.random.default_rng(1)
sparse = sp.random_array((300, 200), density=0.02, format="csr", rng=random)
for X in (random.normal(size=(80, 6)), sparse, sparse.astype(np.float32)):
    regtune.LassoCV().fit(X, X @ np.ones(X.shape[1]) + random.normal(size=X.shape[0]))
"""


def test_after_a_warmup_another_process_has_nothing_to_compile(tmp_path):
    def cached_after(code):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", code]
        finished = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (finished.returncode, finished.stderr) == (0, "")
        return {path.name for path in tmp_path.rglob("*.nbc")}

    cached = cached_after(WARM_UP)
    assert cached
    assert cached_after(TUNE) == cached
