"""Many writers, readers, threads and processes on one index."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.indexes import (
    call,
    differences,
    exit_code_of,
    files_with_content,
    forked,
    small_calls,
)

import qindex
from qindex.errors import IndexFileError
from qindex.store.atomic import replacing

QUERIES = small_calls(30, seed=9)


def add_pairs(path, writer):
    for turn in range(4):
        with qindex.editing(path) as index:
            index.add(call(f"{writer}-{turn}-{half}", "scooter", "scooters") for half in "ab")


def read_until_all_are_there(path, total):
    seen = 0
    while seen < total:
        index = qindex.load(path)
        [result] = index.query("scooter", top=total, search="exact")
        assert len(result.neighbors) == len(index) - 45 >= seen
        seen = len(result.neighbors)
        assert seen % 2 == 0


def test_writers_lose_nothing_and_a_reader_sees_only_whole_changes(path):
    link = path.parent.parent / "link.h5"
    link.symlink_to(path)  # another name must not mean another lock
    with forked(read_until_all_are_there, path, 32) as reader:
        with (
            forked(add_pairs, path, "process") as first,
            forked(add_pairs, link, "link") as second,
            ThreadPoolExecutor(2) as pool,
        ):
            list(pool.map(add_pairs, [path, path], ["thread", "other thread"]))
        assert (first.exitcode, second.exitcode) == (0, 0)
        assert len(qindex.load(path)) == 45 + 32
    assert reader.exitcode == 0
    assert link.is_symlink()
    assert files_with_content(path.parent) == [path.name]


def test_a_reader_neither_waits_for_a_writer_nor_takes_its_draft(path, small_file):
    context = multiprocessing.get_context("fork")
    halfway, read = context.Event(), context.Event()

    def write_slowly():
        with replacing(path) as file:
            file.write(small_file[:9000])
            halfway.set()
            read.wait()
            file.write(small_file[9000:])

    with forked(write_slowly) as writer:
        assert halfway.wait(timeout=300)
        assert len(qindex.load(path)) == 45
        read.set()
    assert writer.exitcode == 0


def test_a_save_does_not_undo_another_writers_work(path):
    first, second = qindex.load(path), qindex.load(path)
    first.add([call("first", "my bag")])
    second.add([call("second", "my card")])
    first.save(path)
    with pytest.raises(IndexFileError, match="not what this index last loaded"):
        second.save(path)
    assert "first" in qindex.load(path)
    second.save(path, overwrite=True)
    assert "second" in qindex.load(path)


def test_a_save_spares_a_file_that_is_no_index(path):
    notes = path.with_name("notes.txt")
    notes.write_text("keep me")
    with pytest.raises(IndexFileError, match="exists"):
        qindex.load(path).save(notes)
    assert notes.read_text() == "keep me"


@pytest.mark.parametrize("search", ["exact", "approx"])
def test_one_index_serves_many_threads_from_its_first_query(path, search):
    def ask(index):
        return [index.query(query, search=search) for query in QUERIES]

    with ThreadPoolExecutor(8, initializer=threading.Barrier(8).wait) as pool:
        answers = list(pool.map(ask, [qindex.load(path)] * 8))
    assert answers == [ask(qindex.load(path))] * 8


def test_threads_change_one_index_while_another_queries_it(path):
    index = qindex.load(path)
    pairs = [[call(f"{n}{half}", "scooter") for half in "ab"] for n in range(6)]
    with ThreadPoolExecutor(3) as pool:
        changes = [pool.submit(index.add, pair) for pair in pairs]
        while not all(change.done() for change in changes):
            assert len(index.query("scooter", top=20, search="exact")[0].neighbors) % 2 == 0
    assert len(index) == 45 + 12


def test_a_pickled_index_is_whole_and_its_own(path):
    index = qindex.load(path)
    expected = index.query(QUERIES, search="approx")
    copy = pickle.loads(pickle.dumps(index))
    assert differences(copy, index) == []
    assert copy.query(QUERIES, search="approx") == expected
    copy.remove("call-0-0")
    copy.save(path)
    assert (len(index), len(qindex.load(path))) == (45, 44)


def test_a_child_forked_after_a_search_can_search_and_build(path):
    index = qindex.load(path)
    expected = index.query(QUERIES, search="approx")

    def search_and_build():
        assert index.query(QUERIES, search="approx") == expected
        index.refit()
        assert index.query(QUERIES, search="approx") == expected

    assert exit_code_of(search_and_build) == 0
