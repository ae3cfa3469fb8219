"""A real scheduler with two worker processes, and the same calls in one file and in shards."""

from dataclasses import replace

import msgspec
import pytest

import qindex
from qindex.distributed.dask_executor import local_cluster
from qindex.distributed.executor import connect
from qindex.sample import sample_calls, write_calls


@pytest.fixture(scope="session")
def calls():
    """Some have no label, and some have copies far away in the input, which tie with them."""
    originals = [
        replace(call, label=None) if number % 9 == 0 else call
        for number, call in enumerate(sample_calls(360))
    ]
    before = [replace(call, id=f"z-{call.id}") for call in originals[-20:]]
    after = [replace(call, id=f"a-{call.id}") for call in originals[:20]]
    return before + originals + after


@pytest.fixture(scope="session")
def queries(calls):
    return [*sample_calls(40, seed=1), *calls[:25], "xylophone", "", "bus"]


@pytest.fixture(scope="session")
def calls_file(calls, tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "calls.jsonl"
    write_calls(calls, path)
    return path


@pytest.fixture(scope="session")
def single(calls, queries):
    index = qindex.build(calls)
    index.query(queries, search="approx")
    return index


@pytest.fixture(scope="package")
def cluster(single):
    """`single` has compiled the kernels, so each worker need not."""
    with local_cluster(2) as scheduler, connect(scheduler.scheduler_address) as client:
        yield client


@pytest.fixture(scope="package")
def sharded(calls_file, cluster, tmp_path_factory):
    path = tmp_path_factory.mktemp("sharded") / "calls.h5"
    return qindex.build_sharded(qindex.read(calls_file), path, cluster=cluster, shard_calls=120)


@pytest.fixture(scope="session")
def assert_same_answers(queries):
    """Exact results are equal to the last bit, in every field."""

    def check(index, expected, **options):
        options = {"search": "exact", "top": 12} | options
        ours, theirs = index.query(queries, **options), expected.query(queries, **options)
        assert any(result.neighbors for result in theirs)
        assert msgspec.to_builtins(ours) == msgspec.to_builtins(theirs)

    return check
