"""Every call that the first release documented is still taken. A default may change."""

import json
from functools import cache

import pytest

from tests.released import make

SIGNATURES = json.loads((make.FOLDER / "signatures.json").read_text())
signatures = cache(make.signatures)


@pytest.mark.parametrize("owner", sorted({name.split(".")[0] for name in SIGNATURES}))
def test_released_calls_bind_as_they_did(owner):
    for name in (name for name in SIGNATURES if name.split(".")[0] == owner):
        assert name in signatures()
        if (released := SIGNATURES[name]) is None:
            continue
        today = signatures()[name]
        positional = [p[:2] for p in released if p[1].startswith("POSITIONAL")]
        assert [p[:2] for p in today[: len(positional)]] == positional, name
        assert {p[0] for p in released} <= {p[0] for p in today}, name
        assert required(today) <= required(released), name


def required(parameters):
    return {name for name, kind, default in parameters if default is None and "VAR" not in kind}
