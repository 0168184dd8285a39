"""Every call and command line that the first release took still means the same."""

import json
from functools import cache

import pytest

from tests.released import make

SIGNATURES = json.loads((make.FOLDER / "signatures.json").read_text())
FLAGS = json.loads((make.FOLDER / "flags.json").read_text())
#: New parameters are keyword-only, but for these. They come last, so no released call changes.
ALSO_BY_POSITION = {("ScalingStudy.at", "size_exponent")}
#: Defaults that have changed, each with its upgrade step in docs/releases.md.
CHANGED = {
    ("tune", "cv"): "None",
    ("tune", "rule"): "None",
    ("scaling_study", "size_exponent"): "'auto'",
    ("LinearSVCCV", "cv"): "None",
    ("LinearSVCCV", "rule"): "None",
    ("RidgeCV", "cv"): "None",
    ("RidgeClassifierCV", "cv"): "None",
    "fit --cv": "None",
    "fit --rule": "None",
}
signatures, flags = cache(make.signatures), cache(make.flags)


@pytest.mark.parametrize("owner", sorted({name.split(".")[0] for name in SIGNATURES}))
def test_released_calls_bind_as_they_did(owner):
    for name in (name for name in SIGNATURES if name.split(".")[0] == owner):
        assert name in signatures()
        if (released := SIGNATURES[name]) is None:
            continue
        today = signatures()[name]
        positional = [p for p in released if p[1].startswith("POSITIONAL")]
        assert today[: len(positional)] == positional, name
        defaults = {parameter: default for parameter, _, default in today}
        for parameter, kind, default in released[len(positional) :]:
            expected = CHANGED.get((name, parameter), default)
            assert defaults.get(parameter, "absent") == expected, (name, parameter, kind)
        known = {parameter for parameter, *_ in released}
        for parameter, kind, default in (p for p in today if p[0] not in known):
            is_keyword = kind == "KEYWORD_ONLY" or (name, parameter) in ALSO_BY_POSITION
            is_optional_keyword = is_keyword and default is not None
            assert is_optional_keyword or kind == "VAR_KEYWORD", (name, parameter)


@pytest.mark.parametrize("flag", FLAGS)
def test_released_flags_keep_their_defaults_and_choices(flag):
    released, today = dict(FLAGS[flag]), dict(flags()[flag])
    choices, released_choices = set(today.pop("choices")), set(released.pop("choices"))
    assert today == released | {"default": CHANGED.get(flag, released["default"])}
    assert not choices or choices >= released_choices  # The help may stop listing them.


def test_released_commands_require_nothing_new():
    commands = {flag.split()[0] for flag in FLAGS} | {"warmup"}
    added = [flag for flag in flags() if flag not in FLAGS and flag.split()[0] in commands]
    assert [flag for flag in added if flags()[flag]["required"]] == []
