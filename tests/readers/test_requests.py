"""A client on a pipe gets one outcome for each line, in order."""

import io
import sys

import pytest

from qindex.readers import RequestError, read


@pytest.fixture
def outcomes(monkeypatch):
    def outcomes(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        found = []
        for call in read("-", requests=True, on_skip=found.append):
            found.append(call.text)  # noqa: PERF401 (the errors go between the calls)
        return [(each.id,) if isinstance(each, RequestError) else each for each in found]

    return outcomes


@pytest.mark.parametrize(
    ("line", "id_"),
    [
        (b"nonsense", None),
        (b"[1, 2]", None),
        (b'{"id": "x", "text": ', None),
        (b'{"text": "caf\xe9"}', None),
        (b'{"id": 7, "txt": 1}', "7"),
        (b'{"id": "x", "text": "a", "label": "b", "confidence": 1, "status": "accepted"}', "x"),
    ],
)
def test_a_bad_line_costs_only_itself(outcomes, line, id_):
    good = b'{"id": 1, "speaker": "a", "text": "hi"}'
    assert outcomes(b"\n".join([line, good, b"", good, line])) == [(id_,), "hi", "hi", (id_,)]


@pytest.mark.parametrize(
    "content", [b"id,text\n1,hi\n", b'{\n"text": "hi"}', b'[{"text": "hi"}]', b"Agent: hi\n"]
)
def test_a_piped_document_is_still_read_whole(outcomes, content):
    assert outcomes(content) == ["hi"]
