"""Each change gives the index that one file would be, and touches only the shards concerned."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support.indexes import contents

import qindex
from qindex import Call, Turn
from qindex.errors import IndexFileError, InputError, UsageError
from qindex.sample import sample_calls
from qindex.store.folder import shards_beside

SECRET = Call("id-zanzibar", "theme-quokka", [Turn("Ms Okapi", "bus xanadu")], {"tel": "555-0199"})


@pytest.fixture
def path(calls, tmp_path):
    qindex.build_sharded(calls[:150], tmp_path / "calls.h5", shard_calls=50)
    return tmp_path / "calls.h5"


def all_bytes(folder):
    return b"".join(contents(file) for file in sorted(folder.rglob("*.h5")))


def test_changes_on_a_cluster_equal_those_to_one_file(path, calls, cluster, assert_same_answers):
    index, single = qindex.load(path, cluster=cluster), qindex.build(calls[:150])
    theme = single.themes[0]
    for change, shards_kept in [
        (lambda it: it.add(calls[150:200]), 3),
        (lambda it: it.remove([calls[60].id, calls[70].id]), 3),
        (lambda it: it.add([replace(calls[300], id=calls[5].id)], replace=True), 3),
        (lambda it: it.relabel({calls[110].id: "new"}), 4),
        (lambda it: it.remove(calls[5].id), 4),
        (lambda it: it.remove(where=f"theme={theme}"), 0),
        (lambda it: it.refit("ssq"), 0),
        (lambda it: it.add(calls[200:201]), 3),
    ]:
        before = shards_beside(path)
        ours, theirs = change(index), change(single)
        counts = ("added", "replaced", "removed", "relabelled")
        assert [getattr(ours, name, 0) for name in counts] == [
            getattr(theirs, name, 0) for name in counts
        ]
        assert len(set(before) & set(shards_beside(path))) == shards_kept
        assert_same_answers(index, single)
    assert_same_answers(qindex.load(path), single)


def test_erasing_leaves_no_trace_in_any_file(path, cluster):
    index = qindex.load(path, cluster=cluster)
    traces = [b"zanzibar", b"quokka", b"Okapi", b"xanadu", b"555-0199"]
    index.add([SECRET, *sample_calls(5, seed=4)])
    index.add(sample_calls(5, seed=5))
    assert index.query("xanadu")[0].neighbors[0].id == SECRET.id
    assert all(trace in all_bytes(path.parent) for trace in traces)
    held = len(cluster.list_datasets())

    assert index.remove(where="tel=555-0199").removed == 1
    assert not any(trace in all_bytes(path.parent) for trace in traces)
    assert len(cluster.list_datasets()) == held - 1
    assert index.query("xanadu")[0].status == "no-match"


def test_a_condition_reads_alike_in_every_shard(calls, tmp_path):
    names = ["Smith", "John", "Smith, John", None]
    named = [
        replace(call, metadata={"name": name} if name else {})
        for call, name in zip(calls, names, strict=False)
    ]
    index = qindex.build_sharded(named, tmp_path / "calls.h5", shard_calls=1)
    with pytest.raises(UsageError, match=r"no stored call has the column 'nme'.* name"):
        index.ask(where="nme=Smith")
    assert index.remove(where="name=Smith, John").removed == 1
    assert [call.metadata.get("name") for call in index.calls()] == ["Smith", "John", None]


def test_a_refused_change_changes_nothing(path, calls):
    index, before = qindex.load(path), all_bytes(path.parent)
    for change, message in [
        (lambda: index.add([SECRET, calls[99]]), "already has the id"),
        (lambda: index.remove([calls[0].id, "nobody"]), "no call with the id 'nobody'"),
        (lambda: index.relabel({"nobody": "new"}), "no call with the id 'nobody'"),
        (lambda: index.remove(where={"id": [call.id for call in index.calls()]}), "every call"),
    ]:
        with pytest.raises(InputError, match=message):
            change()
    assert all_bytes(path.parent) == before


def test_new_shards_keep_the_permissions_of_the_old(path, calls):
    for file in (path, *shards_beside(path)):
        file.chmod(0o640)
    index = qindex.load(path)
    index.add([SECRET])
    index.remove(calls[0].id)
    assert [file.stat().st_mode & 0o777 for file in (path, *shards_beside(path))] == [0o640] * 5


def test_no_shard_stays_more_open_than_the_index_file(path):
    path.chmod(0o600)
    qindex.load(path).add([SECRET])
    assert {file.stat().st_mode & 0o777 for file in (path, *shards_beside(path))} == {0o600}


def test_a_refit_merges_small_shards(path, calls):
    index = qindex.load(path)
    index.remove([call.id for call in calls[20:80]])
    assert index.info().shards == 3
    index.refit()
    assert index.info().shards == len(shards_beside(path)) == 2


def test_saving_over_shards_erases_them_and_saving_shards_copies_them(path, calls, tmp_path):
    stored = list(qindex.load(path).calls())
    qindex.load(path).save(tmp_path / "copy.h5")
    qindex.build(calls[:5]).save(path, overwrite=True)
    assert shards_beside(path) == []
    assert list(qindex.load(tmp_path / "copy.h5").calls()) == stored


def test_writers_take_turns_and_readers_go_on(path, calls):
    loaded, unloaded = qindex.load(path), qindex.load(path)
    before = loaded.query(calls[0])
    writers = [qindex.load(path) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        changes = [
            pool.submit(writers[0].add, calls[150:160]),
            pool.submit(writers[1].add, calls[160:170]),
            pool.submit(writers[2].remove, calls[0].id),
        ]
        for change in changes:
            assert len(qindex.load(path).query(calls[1])[0].neighbors) == 5
            change.result()
    assert {call.id for call in qindex.load(path).calls()} == {call.id for call in calls[1:170]}
    assert loaded.query(calls[0]) == before
    assert unloaded.query(calls[0]) == qindex.load(path).query(calls[0]) != before


def test_the_shards_outlive_an_index_file_that_was_moved_away(path):
    index, shards = qindex.load(path), shards_beside(path)
    moved = path.rename(path.with_name("moved.h5"))
    with pytest.raises(IndexFileError):
        index.add([SECRET], new_themes=True)
    (shards[0].parent / "staging-of-a-killed-writer").mkdir()
    with pytest.raises(IndexFileError):
        qindex.load(path)
    assert shards_beside(path) == shards
    assert len(qindex.load(moved.rename(path))) == 150
