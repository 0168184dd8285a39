"""Every command line that the first release took is still taken. A default may change."""

import json

import pytest

from regtune.cli import app
from tests.released import make

RELEASED = json.loads((make.FOLDER / "flags.json").read_text())
TODAY = make.flags(app)


@pytest.mark.parametrize("flag", RELEASED)
def test_released_flags_keep_their_kind_and_choices(flag):
    released = RELEASED[flag]
    today = TODAY[flag]
    for trait in ("required", "is_flag", "multiple"):
        assert today[trait] == released[trait]
    # The help may stop listing them.
    assert not today["choices"] or set(today["choices"]) >= set(released["choices"])


def test_released_commands_require_nothing_new():
    commands = {flag.split()[0] for flag in RELEASED} | {"warmup"}
    added = [flag for flag in TODAY if flag not in RELEASED and flag.split()[0] in commands]
    assert [flag for flag in added if TODAY[flag]["required"]] == []
