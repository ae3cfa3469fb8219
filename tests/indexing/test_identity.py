"""One file is one call, whatever it is read with, and no advice loses a different call."""

from dataclasses import replace

import pytest
from support.indexes import call

import qindex
from qindex.errors import InputError


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def texts(index):
    return {each.id: each.text for each in index.calls()}


@pytest.fixture(params=["one file", "shards"])
def build(request, tmp_path):
    if request.param == "one file":
        return qindex.build
    return lambda calls: qindex.build_sharded(calls, tmp_path / "calls.h5", shard_calls=1)


def test_a_file_keeps_its_id_when_another_of_its_name_appears(build, tmp_path):
    write(tmp_path / "calls/fares/0412.txt", "a day ticket")
    index = build(qindex.read(tmp_path / "calls"))
    write(tmp_path / "calls/lost/0412.txt", "my bag")
    with pytest.raises(InputError, match="'0412', with the same text"):
        index.add(qindex.read(tmp_path / "calls"))
    change = index.add(qindex.read(tmp_path / "calls"), replace=True)
    assert (change.added, change.replaced) == (1, 1)
    assert texts(index) == {"0412": "a day ticket", "lost/0412": "my bag"}


def test_another_file_of_the_same_name_is_another_call(build, tmp_path):
    first = write(tmp_path / "d1/fares/0001.txt", "a day ticket")
    second = write(tmp_path / "d2/lost/0001.txt", "my bag")
    third = write(tmp_path / "d3/lost/0001.txt", "my hat")
    index = build(qindex.read(first))
    for path in (second, third, second):
        index.add(qindex.read(path), replace=True)
    assert texts(index) == {"0001": "a day ticket", "d3/lost/0001": "my hat", "lost/0001": "my bag"}


def test_a_moved_file_is_the_same_call(build, tmp_path):
    write(tmp_path / "inbox/0001.txt", "a day ticket")
    index = build(qindex.read(tmp_path / "inbox"))
    (tmp_path / "inbox").rename(tmp_path / "archive")
    assert index.add(qindex.read(tmp_path / "archive"), replace=True).replaced == 1
    assert texts(index) == {"0001": "a day ticket"}


def test_a_file_that_is_moved_to_correct_its_label_is_the_same_call(build, tmp_path):
    write(tmp_path / "calls/fares/1.txt", "a day ticket")
    write(tmp_path / "calls/lost/1.txt", "which way").with_suffix(".wav").touch()
    index = build(qindex.read(tmp_path / "calls"))
    (tmp_path / "calls/routes").mkdir()
    (tmp_path / "calls/lost/1.txt").rename(tmp_path / "calls/routes/1.txt")
    index.add(qindex.read(tmp_path / "calls"), replace=True)
    assert {c.id: c.label for c in index.calls()} == {"fares/1": "fares", "lost/1": "routes"}


def test_a_file_that_is_still_there_has_not_moved(build, tmp_path):
    first = write(tmp_path / "monday/0001.txt", "call me on 07700 900123")
    second = write(tmp_path / "tuesday/0001.txt", "call me on 07700 900456")
    index = build(qindex.read(first))
    index.add(qindex.read(second), replace=True)
    assert list(texts(index)) == ["0001", "tuesday/0001"]


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"metadata": {"Customer ID": 88}}, 2),
        ({"group": "other"}, 2),
        ({"metadata": {"Customer ID": "77.0", "line": 4}, "group": None}, 1),
    ],
)
def test_another_customers_file_is_not_the_moved_one(build, tmp_path, change, calls):
    (first,) = qindex.read(write(tmp_path / "monday/0001.txt", "call me back"))
    first = replace(first, metadata={"customer_id": 77}, group="one")
    index = build([first])
    (tmp_path / "monday/0001.txt").unlink()
    index.add(replace(first, source=f"{tmp_path}/tuesday/0001", **change), replace=True)
    assert len(index) == calls


def test_a_rename_takes_the_spelling_of_a_theme_that_stays(build):
    index = build([call("1", "a day ticket", "fares"), call("2", "which way", "routes")])
    index.relabel(themes={"routes": "Fares"})
    assert index.themes == ["fares"]
    index.relabel(themes={"fares": "Fares"})
    assert index.themes == ["Fares"]


def test_a_label_for_another_folders_file_is_refused(run, tmp_path):
    path = tmp_path / "calls.h5"
    qindex.build(qindex.read(write(tmp_path / "2026-02/0001.txt", "my bag"))).save(path)
    wrong = write(tmp_path / "wrong.csv", "file,label\n2026-01/0001.wav,fares\n")
    assert "no call with" in run("relabel", path, wrong, code=1).err
    run("relabel", path, write(tmp_path / "right.csv", "file,label\n2026-02/0001.wav,lost\n"))
    assert qindex.load(path).themes == ["lost"]


def test_other_text_under_a_stored_id_is_not_simply_advised_to_replace_it():
    index = qindex.build([call("1", "a day ticket")])
    with pytest.raises(InputError, match=r"with other text; .* give it another id"):
        index.add(call("1", "my bag"))


def test_spellings_of_a_label_are_one_theme(build):
    labels = ["FARES", "Fares", "fares ", "Fares", "lost"]
    index = build([call(str(n), "a day ticket", label) for n, label in enumerate(labels)])
    index.add([call("new", "my bag", "LOST"), call("newer", "my hat", "LOST")])
    index.relabel({"0": "Lost"})
    assert index.themes == ["Fares", "lost"]
    assert next(index.calls("0")).label == "lost"


def test_a_call_comes_back_with_its_text_times_and_labels_but_no_card_number(build):
    turns = [qindex.Turn("Zoé", "Bonjour, ÇA va?\n", 0.5, 2.0), qindex.Turn("", "5500005555555559")]
    stored = qindex.Call("a", "x", turns, {"n": None, "tags": [1, True]}, "g", other_labels=("y",))
    index = build([stored, call("b", "\ud800 alone")])
    first, second = index.calls()
    assert first.turns == [turns[0], qindex.Turn("", "MASKED_NUMBER")]
    assert (first.labels, first.metadata, first.group) == (("x", "y"), stored.metadata, "g")
    assert (second.text, second.metadata) == ("? alone", {})
    assert index.info().masked == {"number": 1}
    assert index.query("4111 1111 1111 1111")[0].neighbors[0].id == "a"
