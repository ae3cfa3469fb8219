import pytest

import qindex
from qindex.sample import sample_calls, write_calls


@pytest.fixture(scope="session")
def training():
    return list(sample_calls(300, seed=0))


@pytest.fixture(scope="session")
def night():
    return list(sample_calls(40, seed=1))


@pytest.fixture(scope="session")
def index(training):
    """Shared, so no test may change it."""
    return qindex.build(training)


@pytest.fixture(scope="session")
def plainly_lost(index, training):
    """The training call that is most clearly about lost property, and nothing else."""
    lost = [call for call in training if call.label == "lost and found"]
    results = index.query_stored(call.id for call in lost)
    shares = [result.votes.get("lost and found", 0) for result in results]
    return lost[shares.index(max(shares))]


@pytest.fixture
def folder(tmp_path, monkeypatch, index, night):
    """A working directory that holds calls.h5 and night.jsonl."""
    monkeypatch.chdir(tmp_path)
    index.save("calls.h5", overwrite=True)
    write_calls(night, "night.jsonl")
    return tmp_path
