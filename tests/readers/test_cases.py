"""Small files after public bug reports and real exports, against their recorded answers."""

import json
import re
from pathlib import Path

import pytest

import qindex

CASES = Path(__file__).resolve().parents[3] / "shared" / "cases"
if not (CASES / "expected.json").is_file():
    pytest.skip("the files in ../shared/cases are not here", allow_module_level=True)
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_case(name):
    expected = dict(EXPECTED[name])
    may_be_refused = expected.pop("or_refused", False)
    try:
        calls = list(qindex.read(CASES / name))
    except qindex.QindexError as error:
        assert may_be_refused, error  # noqa: PT017
        return
    found = {
        "words": [" ".join(re.findall(r"\w+", call.text.lower())) for call in calls],
        "turns": len(calls[0].turns),
        "ids": sorted(call.id for call in calls),
        "labels": sorted(str(call.label) for call in calls),
    }
    if expected.keys() & {"themes", "finds"}:
        index = qindex.build(calls)
        found["themes"] = sorted(index.themes)
        found["finds"] = {text: index.query([text])[0].label for text in expected.get("finds", ())}
    for key in expected.keys() & {"ids", "labels", "themes"}:
        expected[key] = sorted(expected[key])
    assert {key: found[key] for key in expected} == expected
