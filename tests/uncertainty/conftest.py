from tests.cli.conftest import homes, regtune  # noqa: F401
