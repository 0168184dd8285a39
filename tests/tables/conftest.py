from dataclasses import replace

import pytest

from regtune.tables import ReadOptions, Roles, load_dataset

ROLES = set(Roles.__dataclass_fields__)


@pytest.fixture
def read(tmp_path):
    """Write a file and read it; return the data set, with X as a frame, and the joined notes."""

    def read(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        roles = Roles(**{name: options.pop(name) for name in ROLES & set(options)})
        notes = []
        data = load_dataset(str(path), ReadOptions(**options), roles, notes)
        return replace(data, X=data.X.to_frame()) if data.columns else data, " ".join(notes)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few lines fill a block, as thousands do in a large file."""
    monkeypatch.setattr("regtune.files.textfile.BLOCK_CHARACTERS", 64)
