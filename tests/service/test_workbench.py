"""The workbench's forms, and what it keeps on disk."""

import json
import random
import re
import stat
from html import unescape
from pathlib import Path

import pytest

import qindex
from qindex.reports.pages import render_trends_report
from qindex.review_store import ReviewStore
from qindex.service.workbench.transcript import highlight

MARKUP = "<img src=x onerror=alert(1)>"


def upload(client, *records, name="batch.jsonl"):
    content = "\n".join(map(json.dumps, records)).encode()
    return client.post("/review", files={"files": (name, content)})


def odd_call(id_, text="zebra quagga okapi", **metadata):
    """A call that the index cannot accept."""
    return {"id": id_, "text": text, **metadata}


def shown_id(page):
    found = re.search(r'id="call-id">(.*?)<', page.text)
    return found and unescape(found[1])


def decide(client, page, label):
    action = re.search(r'class="choices" method="post" action="(.*?)"', page.text)[1]
    return client.post(action, data={"label": label})


def review_bytes(path):
    return Path(f"{path}.review").read_bytes()


def test_a_batch_lists_exactly_the_calls_that_are_not_accepted(client, path, batch_file):
    results = qindex.load(path).query(qindex.read(batch_file))
    doubtful = {result.id for result in results if result.status != "accepted"}
    page = client.post("/review", files={"files": ("monday.jsonl", batch_file.read_bytes())})
    assert 0 < len(doubtful) < len(results)
    assert {item.id for item in ReviewStore(path).items(1, "open")} == doubtful
    assert shown_id(page) in doubtful


def test_decisions_survive_a_restart_and_are_applied_together(start, path):
    client = start(path)
    page = upload(client, odd_call("a", line=4), odd_call("b", "gnu"), odd_call("c", "yak"))
    page = decide(client, decide(client, page, "fares"), "itinerary")
    assert shown_id(page) == "c"
    assert "a" not in qindex.load(path)
    client.stop()

    client = start(path)
    page = client.post("/review/1/undo")
    assert shown_id(page) == "b"
    decide(client, page, "animals")
    assert "new theme" in client.get("/review/1/apply").text
    assert "Applied 2 decisions" in client.post("/review/1/apply", data={"new_themes": True}).text
    index = qindex.load(path)
    assert [(call.label, call.metadata) for call in index.calls(["a", "b"])] == [
        ("fares", {"line": 4}),
        ("animals", {}),
    ]
    assert "c" not in index
    assert shown_id(client.post("/review/1/undo")) == "c"  # applied decisions stay


def test_a_call_stored_meanwhile_is_relabelled(client, path):
    decide(client, upload(client, odd_call("a")), "fares")
    client.post("/add", json={"calls": [odd_call("a")]})
    client.post("/review/1/apply").raise_for_status()
    assert client.get("/calls/a").json()["label"] == "fares"


def test_the_audit_uses_the_same_screen_and_remembers_a_kept_label(client, path):
    id_ = "synthetic-0-00007"
    right = client.get(f"/calls/{id_}").json()["label"]
    wrong = next(theme for theme in qindex.load(path).themes if theme != right)
    client.post("/relabel", json={"labels": {id_: wrong}})
    client.post("/review/audit")
    store = ReviewStore(path)
    item = next(item for item in store.items(1, "open") if item.id == id_)
    page = client.get("/review/1", params={"item": item.number})
    assert f"labelled “{wrong}”, but its nearest calls suggest “{right}”" in page.text

    decide(client, page, wrong)
    client.post("/review/1/apply")
    client.post("/review/audit")
    assert id_ not in [item.id for item in store.items(1, "open")]
    decide(client, client.get("/review/1"), "fares").raise_for_status()


def test_the_review_file_is_masked_and_as_private_as_the_index(client, path):
    path.chmod(0o640)
    page = upload(client, odd_call("a", "zebra 4111 1111 1111 1111 and zoe@example.org"))
    for secret in ("4111", "zoe@"):
        assert secret not in page.text
        assert secret.encode() not in review_bytes(path)
    assert b"zebra" in review_bytes(path)
    assert stat.S_IMODE(ReviewStore(path).path.stat().st_mode) == 0o640
    path.chmod(0o600)
    client.get("/review")
    assert stat.S_IMODE(ReviewStore(path).path.stat().st_mode) == 0o600


def test_erasing_a_call_erases_it_from_its_batch(client, path):
    names = ["waiting", "applied", "discarded"]
    page = upload(client, *(odd_call(f"id-{n}", f"zebra{n}", who=f"who-{n}") for n in names))
    client.post(re.search(r'action="([^"]*/skip)"', page.text)[1])
    decide(client, client.get("/review/1"), "fares")
    client.post("/review/1/apply")
    assert client.post("/remove", json={"ids": ["id-waiting"]}).json()["removed"] == 1
    assert client.post("/remove", json={"where": "who=who-applied"}).json()["removed"] == 1
    assert not re.search(rb"(id-|who-|zebra)(waiting|applied)", review_bytes(path))
    assert b"zebradiscarded" in review_bytes(path)
    client.post("/review/1/discard")
    assert b"discarded" not in review_bytes(path)


@pytest.mark.parametrize("sharded", [False, True])
def test_erasure_reaches_a_batch_without_a_server(start, path, run, tmp_path, sharded):
    if sharded:
        qindex.build_sharded(qindex.load(path).calls(), path, shard_calls=100, overwrite=True)
    calls = [odd_call(f"id-{n}.", f"zebra{n}x " * 30, who=f"who-{n}.") for n in range(60)]
    client = start(path)
    upload(client, *calls)
    client.stop()
    (tmp_path / "calls.jsonl").write_text("\n".join(map(json.dumps, calls[1:])))
    run("add", path, tmp_path / "calls.jsonl")
    run("remove", path, "--id", *(call["id"] for call in calls[2:]))
    assert set(re.findall(rb"(?:id-|who-)(\d+)\.", review_bytes(path))) == {b"0", b"1"}
    assert set(re.findall(rb"zebra(\d+)x", review_bytes(path))) <= {b"0", b"1"}
    assert shown_id(start(path).get("/review/1?item=2")) == "id-1."


def test_the_trend_report_is_the_librarys_with_the_corrections(client, path, batch_file):
    page = client.post("/review", files={"files": ("monday.jsonl", batch_file.read_bytes())})
    decide(client, page, "corrected theme")
    report = qindex.report(
        ReviewStore(path).results(), corrections={shown_id(page): "corrected theme"}
    )
    assert report.total.calls == 40
    assert client.get("/report").text == render_trends_report(report)


def test_the_trend_report_asks_for_an_unknown_date_format(client):
    upload(client, odd_call("a", date="31/03/2025"))
    assert "Date format" in client.get("/report").text
    assert client.get("/report", params={"date_format": "%d/%m/%Y"}).status_code == 200


def test_a_new_theme_in_a_batch_is_flagged_and_named_once(client, path, batch_file):
    words = ["zebra", "quagga", "okapi", "giraffe", "savanna", "stripes", "herd", "hoof", "mane"]
    rng = random.Random(0)
    new = [odd_call(f"zoo-{number}", " ".join(rng.sample(words, 7))) for number in range(25)]
    known = [
        call
        for call in map(json.loads, batch_file.read_text().splitlines())
        if len(call["turns"]) > 1
    ]
    upload(client, *new, *known)
    items, index = ReviewStore(path).items(1), qindex.load(path)
    (group,) = qindex.discover([item.call for item in items], against=index).groups
    assert {item.id for item in items if item.result.new_group} == set(group.ids)
    flagged = [item for item in ReviewStore(path).items(1, "open") if item.id.startswith("zoo")]
    assert [bool(item.result.new_group) for item in flagged] == [True] * 25
    page = client.get("/review/1", params={"item": flagged[0].number})
    assert "looks like a new theme" in page.text
    decide(client, page, "fares")

    page = client.post("/discover", data={"batch": 1, "groups": ""})
    assert "1 new group in 55 calls" in page.text
    form = {"run": page.url.params["run"], "names": ["animals"], "new_themes": True}
    client.post("/discover/apply", data=form).raise_for_status()
    index = qindex.load(path)
    assert index.query("a zebra and an okapi")[0].label == "animals"
    assert flagged[0].id not in index  # the reviewer's own decision on it still waits


def test_discover_keeps_existing_labels_unless_told(client, path):
    page, before = client.post("/discover", data={"groups": 2}), path.read_bytes()
    form = {"run": page.url.params["run"], "names": ["", "second"], "new_themes": True}
    assert "already have labels" in client.post("/discover/apply", data=form).json()["detail"]
    slip = {"run": form["run"], "names": ["itinerery", ""], "replace": True}
    assert "Confirm doubtful names" in client.post("/discover/apply", data=slip).json()["detail"]
    assert path.read_bytes() == before
    client.post("/discover/apply", data=form | {"replace": True}).raise_for_status()
    labelled = [call.id for call in qindex.load(path).calls() if call.label == "second"]
    assert labelled == qindex.discover(qindex.load(path), groups=2).groups[1].core


def test_an_upload_can_name_its_columns(client):
    files = {"files": ("odd.csv", b"Alpha,Beta\nr7,zebra quagga\n")}
    page = client.post("/review", files=files, data={"columns": "text=Beta; id=Alpha"})
    assert shown_id(page) == "r7"


def test_known_calls_are_left_out_of_a_batch(client):
    waiting = odd_call("a", "zebra on 212 555 0199")
    upload(client, waiting)
    stored = {"id": "synthetic-0-00001"}
    stored["turns"] = client.get("/calls/synthetic-0-00001").json()["turns"]
    page = upload(client, waiting, stored, odd_call("b"))
    assert shown_id(page) == "b"
    assert "already has them: 2 calls" in page.text


@pytest.mark.parametrize("id_", ["a", "synthetic-0-00001"])
def test_a_known_id_with_other_text_is_named(client, id_):
    upload(client, odd_call("a"))
    answer = upload(client, odd_call(id_, "gnu"), odd_call("b"))
    assert answer.status_code == 422
    assert f"{id_!r}, with other text" in answer.json()["detail"]


def test_another_call_in_a_file_of_the_same_name_gets_a_suffix(client):
    def send(text):
        return client.post("/review", files={"files": ("transcript.txt", text)})

    assert shown_id(send(b"zebra")) == "transcript"
    page = send(b"gnu")
    assert shown_id(page) == "transcript~2"
    decide(client, page, "fares")
    client.post("/review/2/apply").raise_for_status()
    assert shown_id(send(b"yak")) == "transcript~3"
    for text in (b"zebra", b"gnu", b"yak"):
        assert "has all their calls" in send(text).json()["detail"]


def test_an_upload_may_have_as_many_files_as_calls(start, path):
    client = start(path, max_calls=1001)
    files = [("files", (f"{number}.txt", b"hello")) for number in range(1002)]
    assert client.post("/review", files=files).status_code == 413
    client.post("/review", files=files[:-1]).raise_for_status()
    assert len(ReviewStore(path).items(1)) == 1001


@pytest.mark.parametrize(
    ("name", "content", "status", "message"),
    [
        ("../../bad.jsonl", b'{"id": "a", "text": "hi"}\n{"id": ', 422, "bad.jsonl line 2"),
        ("twice.csv", b"id,text\na,hello\na,again\n", 422, "files: the call id 'a'"),
        ("..", b"hello", 422, "files: "),
        ("long.csv", b"text\n" + b"hello\n" * 51, 413, "files: more than 50"),
    ],
    ids=["bad line", "repeated id", "no name", "too many"],
)
def test_a_bad_upload_says_what_is_wrong(reader, name, content, status, message):
    answer = reader.post("/review", files={"files": (name, content)})
    assert answer.status_code == status
    assert answer.json()["detail"].startswith(message)


def test_text_labels_and_metadata_stay_text(client):
    turns = [{"speaker": MARKUP, "text": f"zebra 1 < 2 & {MARKUP}"}]
    call = {"id": MARKUP, "turns": turns, MARKUP: MARKUP, "date": "2025-03-03"}
    pages = [upload(client, call, name="<img src=x>.jsonl")]
    decide(client, pages[0], MARKUP)
    pages += [client.get("/review/1/apply"), client.get("/review")]
    client.post("/review/1/apply", data={"new_themes": True}).raise_for_status()
    pages += [client.get("/")]
    pages += [client.get("/search", params={name: MARKUP}) for name in ("q", "like", "where")]
    pages += [client.get(f"/calls/{MARKUP}!", headers={"Accept": "text/html"})]
    for page in pages:
        assert "&lt;img src=x" in page.text, page.url
        assert "<img src=x" not in page.text, page.url
        assert "script-src 'self'" in page.headers["content-security-policy"]


def test_search_lists_what_python_finds(reader, original):
    index = qindex.load(original)

    def listed(**parameters):
        return re.findall(r'like=([^"&]*)">', reader.get("/search", params=parameters).text)

    found = qindex.search_text(index, "ticket", top=4, where=["date>=2025-04-01", "theme=fares"])
    assert len(found) == 4
    assert listed(q="ticket", top=4, where="date>=2025-04-01", theme="fares") == [
        match.id for match in found
    ]
    (result,) = index.query_stored([found[0].id], top=20)
    assert listed(like=found[0].id)[:20] == [neighbor.id for neighbor in result.neighbors]
    assert "No call matches" in reader.get("/search?q=zebra").text
    assert "has the column" in reader.get("/search?q=ticket&where=colour%3Dred").text


@pytest.mark.parametrize(
    ("text", "term", "expected"),
    [
        ("A Bag, a bagel, a (BAG).", "bag", ["Bag", "BAG"]),
        ("I don’t, Don", "don't", ["don’t"]),
        ("my day  ticket, a day", "day ticket", ["day  ticket"]),
        ("[noise] what a noise", "noise", ["noise"]),
        ("Le CAFÉ", "cafe", ["CAFÉ"]),
        ("我的包丢了", "包", ["包"]),
    ],
)
def test_highlighting_follows_the_tokenizer_and_keeps_the_text(text, term, expected):
    pieces = highlight(text, {term: "for"})
    assert "".join(piece.text for piece in pieces) == text
    assert [piece.text for piece in pieces if piece.mark] == expected


@pytest.mark.parametrize("sharded", [False, True])
def test_conditions_erase_calls_that_are_only_in_a_batch(start, path, run, sharded):
    if sharded:
        qindex.build_sharded(qindex.load(path).calls(), path, shard_calls=100, overwrite=True)
    client, stored = start(path), len(qindex.load(path))
    upload(client, *(odd_call(f"id-{n}.", f"zebra{n}x", who=70 + n) for n in range(5)))

    def left():
        return b"".join(sorted({*re.findall(rb"(?:id-|zebra)(\d)[.x]", review_bytes(path))}))

    assert client.post("/remove", json={"where": "Who=70.0"}).json()["removed"] == 1
    assert left() == b"1234"
    run("remove", path, "--where", "who=71")
    run("remove", path, "--id", "id-2.")
    assert left() == b"34"
    index = qindex.load(path)
    assert index.remove(where={"who": 73}).removed == 1
    assert left() == (b"4" if sharded else b"34")  # a one-file index changes only when it is saved
    index.save(path)
    assert (left(), len(qindex.load(path))) == (b"4", stored)


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("way", ["http", "command", "python"])
def test_renaming_a_theme_reaches_the_batches(start, path, batch_file, run, sharded, way):
    if sharded:
        qindex.build_sharded(qindex.load(path).calls(), path, shard_calls=100, overwrite=True)
    client, store = start(path), ReviewStore(path)
    page = client.post("/review", files={"files": ("monday.jsonl", batch_file.read_bytes())})
    decide(client, page, "fares")
    store.set_audit("audit", {"synthetic-0-00007": "fares"})
    before = [result.label for result in store.results()]
    assert "fares" in before
    if way == "http":
        client.post("/relabel", json={"themes": {"fares": "prices"}}).raise_for_status()
    elif way == "command":
        run("relabel", path, "--rename", "fares=prices")
    else:
        index = qindex.load(path)
        index.relabel(themes={"fares": "costs"})
        index.relabel(themes={"costs": "prices"})
        assert store.labels() == {shown_id(page): "prices" if sharded else "fares"}
        index.save(path)
    after = store.results()
    assert [result.label for result in after] == [{"fares": "prices"}.get(x, x) for x in before]
    assert not any("fares" in (result.second, *result.votes) for result in after)
    assert [item.suggested for item in store.items(2)] == ["prices"]
    client.post("/review/1/apply").raise_for_status()
    assert client.get(f"/calls/{shown_id(page)}").json()["label"] == "prices"


def test_themes_are_swapped_and_merged_in_a_batch_once(path):
    store, votes = ReviewStore(path), {"a": 0.375, "b": 0.25, "c": 0.25, "d": 0.125}
    result = qindex.Result("x", "a", 0.5, "review", votes, [], {}, "d")
    store.add_upload("batch", [qindex.Call("x", None, [])], [result])
    index = qindex.build(
        [qindex.Call(name, name, [qindex.Turn("", name)]) for name in votes], "weighted"
    )
    index.relabel(themes={"a": "b", "b": "a", "d": "b"})
    index.save(path, overwrite=True)
    index.save(path)
    (renamed,) = store.results()
    assert (renamed.label, renamed.second) == ("b", None)
    assert list(renamed.votes.items()) == [("b", 0.5), ("a", 0.25), ("c", 0.25)]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("fares", ("fares", "itinerary")),
        ("itinerary", ("itinerary", "fares")),
        ("lost and found", ("lost and found", "itinerary")),
    ],
)
def test_a_decision_keeps_a_calls_other_labels(client, path, choice, expected):
    id_ = "synthetic-0-00007"
    client.post("/relabel", json={"labels": {id_: ["fares", "itinerary"]}}).raise_for_status()
    ReviewStore(path).set_audit("audit", {id_: "lost and found"})
    page = client.get("/review/1")
    assert "labelled “fares” and “itinerary”, but" in page.text
    assert re.findall(r'"name">(\w+) <span class="tag">current', page.text) == [
        "fares",
        "itinerary",
    ]
    decide(client, page, choice)
    assert ('id="replaced"' in client.get("/review/1/apply").text) == ("fares" not in expected)
    client.post("/review/1/apply").raise_for_status()
    assert next(qindex.load(path).calls(id_)).labels == expected


def test_the_list_of_decisions_shows_a_label_that_was_stored_meanwhile(client):
    decide(client, upload(client, odd_call("a")), "fares")
    assert 'id="replaced"' not in client.get("/review/1/apply").text
    client.post("/add", json={"calls": [odd_call("a", label="itinerary")]}).raise_for_status()
    assert ">a</a></th><td>itinerary</td><td>fares</td>" in client.get("/review/1/apply").text


def test_discover_keeps_a_label_that_was_stored_meanwhile(client, path):
    upload(client, *(odd_call(id_, f"zebra quagga okapi {id_}") for id_ in "abcdef"))
    page = client.post("/discover", data={"batch": 1, "groups": 1})
    client.post("/add", json={"calls": [odd_call("a", label="itinerary")]}).raise_for_status()
    form = {"run": page.url.params["run"], "names": ["fares"]}
    client.post("/discover/apply", data=form).raise_for_status()
    assert [call.label for call in qindex.load(path).calls(["a", "b"])] == ["itinerary", "fares"]


@pytest.mark.parametrize("form", [{}, {"batch": 1}])
def test_discover_uses_a_semantic_indexs_embeddings(start, tmp_path, form):
    class ByInitial:
        def encode(self, texts):
            return [[1.0, 0.0] if text.startswith("a") else [0.0, 1.0] for text in texts]

    # No two calls share a word, so only the embeddings can group them.
    words = [f"{initial}word{number}" for initial in "ab" for number in range(40)]
    calls = [qindex.Call(word, None, [qindex.Turn("", word)]) for word in words[::2]]
    encoder = ByInitial()
    qindex.build(calls, "semantic", encoder=encoder).save(tmp_path / "semantic.h5")
    client = start(tmp_path / "semantic.h5")
    upload(client, *(odd_call(word, word) for word in words[1::2]))
    page = client.post("/discover", data=form)
    names = {"run": page.url.params["run"], "names": ["fares", "animals"], "new_themes": True}
    client.post("/discover/apply", data=names).raise_for_status()
    labelled = [call for call in qindex.load(tmp_path / "semantic.h5").calls() if call.label]
    assert len(labelled) >= 20  # a group's core is at least half of it
    assert len({(call.id[0], call.label) for call in labelled}) == 2
