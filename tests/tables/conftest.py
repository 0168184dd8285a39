import pytest

from regtune.tables import ReadOptions, Roles, load_dataset

ROLES = set(Roles.__dataclass_fields__)


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file and read it; return the data set and the joined notes."""

    def read(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        roles = Roles(**{name: options.pop(name) for name in ROLES & set(options)})
        notes = []
        return load_dataset(str(path), ReadOptions(**options), roles, notes), " ".join(notes)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few lines fill a block, as thousands do in a large file."""
    monkeypatch.setattr("regtune.tables.textfile.BLOCK_CHARACTERS", 64)
