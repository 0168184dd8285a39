from tests.cli.conftest import regtune  # noqa: F401
