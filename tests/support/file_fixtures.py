import pytest
from support.indexes import small_calls

import qindex


@pytest.fixture(scope="session")
def small_file(tmp_path_factory):
    """The bytes of an index of 45 small calls."""
    path = tmp_path_factory.mktemp("small") / "calls.h5"
    qindex.build(small_calls(45)).save(path)
    return path.read_bytes()


@pytest.fixture
def path(tmp_path, small_file):
    """That index, alone in a folder."""
    path = tmp_path / "indexes" / "calls.h5"
    path.parent.mkdir()
    path.write_bytes(small_file)
    return path
