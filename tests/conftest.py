import os
import signal
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference results, which is not part of the project."""
    folder = Path(os.environ.get("REGTUNE_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the public data sets are absent; point REGTUNE_SHARED at their folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def heed_ctrl_c():
    """A background job ignores SIGINT, and would pass that on to the processes we interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
