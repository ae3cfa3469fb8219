"""The API answers as the command line does, and refuses bad input by name."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore
from urllib.parse import quote

import pytest

import qindex
from qindex.sample import sample_calls
from qindex.service import api
from qindex.spans.openings import Openings

LOST = "I left my bag on the bus, has anyone handed it in"


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"top": 2, "k": 7, "search": "exact"}, ["--top", 2, "-k", 7, "--search", "exact"]),
        ({"where": ["date>=2025-04-01"]}, ["--where", "date>=2025-04-01"]),
        ({"spans": True}, ["--spans"]),
        ({"partial": True}, ["--partial"]),
        ({"explain": True, "review_rate": 0.5}, ["--explain", "--review-rate", 0.5]),
    ],
)
def test_a_query_equals_the_command(reader, original, batch_file, run, options, flags):
    printed = run("query", original, batch_file, "--format", "jsonl", *flags).out
    answer = reader.post("/query", json={"calls": lines(batch_file.read_text()), **options})
    assert answer.json() == {"results": lines(printed)}


def test_texts_and_stored_ids_equal_the_command(reader, original, run):
    id_ = "synthetic-0-00003"
    printed = run("query", original, "--text", LOST, "--id", id_, "--format", "jsonl").out
    answer = reader.post("/query", json={"calls": [LOST], "ids": [id_]})
    assert answer.json() == {"results": lines(printed)}


def test_a_search_equals_the_command(reader, original, run):
    flags = ["--top", 3, "--where", "theme!=fares", "--format", "jsonl"]
    expected = lines(run("search", original, "lost bag", *flags).out)
    answer = reader.post("/search", json={"text": "lost bag", "top": 3, "where": "theme!=fares"})
    assert len(expected) == 3
    assert answer.json() == {"matches": expected}


def test_info_equals_the_command(reader, original, run):
    assert reader.get("/info").json() == json.loads(run("info", original, "--json").out)


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("/query", {"calls": {}}, "calls"),
        ("/query", {"calls": [LOST, 7]}, "calls[1]"),
        ("/query", {"calls": [LOST, {"id": "1", "colour": "red"}]}, "calls[1]"),
        ("/query", {"calls": [{"id": "1", "turns": 3.5}]}, "calls[0]"),
        ("/query", {"calls": [LOST], "top": -1}, "top"),
        ("/query", {"calls": [LOST], "k": 10**9}, "k"),
        ("/query", {"calls": [LOST], "tpo": 1}, "tpo"),
        ("/query", {"calls": [LOST], "where": "colour=red"}, "where"),
        ("/query", {"calls": [LOST], "review_rate": 0.1, "target_accuracy": 0.9}, "review_rate"),
        ("/query", {"ids": ["nobody"]}, "ids"),
        ("/query", {}, "calls"),
        ("/search", {"text": " "}, "text"),
        ("/add", {}, "calls"),
        ("/add", {"calls": [{"id": "synthetic-0-00001", "text": LOST}]}, "calls"),
        ("/relabel", {"labels": {"nobody": "fares"}}, "labels"),
        ("/relabel", {"themes": {"no such": "fares"}}, "themes"),
        ("/relabel", {"labels": {"synthetic-0-00001": "itinerery"}}, "new_themes"),
        ("/remove", {}, "ids"),
        ("/remove", {"where": "nonsense"}, "where"),
        ("/remove", {"where": {"date": None}}, "where"),
    ],
)
def test_bad_input_names_its_field(reader, route, body, field):
    answer = reader.post(route, json=body)
    assert answer.status_code == 422, answer.text
    assert field in answer.json()["detail"]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"calls": [',
        b'{"calls": ["\xff"]}',
        b'{"calls": [{"text": "\xff"}]}',
        b'{"calls": [{"a": ' + b"[" * 100_000,
    ],
    ids=["empty", "cut", "text not UTF-8", "call not UTF-8", "nested"],
)
def test_a_body_that_is_not_json_is_a_400(reader, content):
    assert reader.post("/query", content=content).status_code == 400


def test_openapi_describes_every_route_and_resolves_every_reference(reader):
    answer = reader.get("/openapi.json")
    document = answer.json()
    routes = {"/query", "/search", "/add", "/relabel", "/remove", "/calls/{id}", "/info", "/health"}
    assert document["paths"].keys() == routes
    schemas = document["components"]["schemas"]
    named = {part.partition('"')[0] for part in answer.text.split("#/components/schemas/")[1:]}
    assert {"QueryRequest", "Result"} <= named <= schemas.keys()
    result = reader.post("/query", json={"calls": [LOST]}).json()["results"][0]
    assert set(schemas["Result"]["required"]) <= result.keys() <= {*schemas["Result"]["properties"]}
    assert "1 MB and 50 calls" in document["info"]["description"]


def test_changes_reach_the_file_and_the_next_request(client, path):
    id_ = "2026/03 #7?é"
    url = f"/calls/{quote(id_, safe='')}"
    call = {"id": id_, "label": "lost and found", "text": LOST, "line": 4}
    assert client.post("/add", json={"calls": [call]}).json()["added"] == 1
    assert id_ in qindex.load(path)
    assert client.get(url).json()["metadata"] == {"line": 4}

    assert client.post("/relabel", json={"labels": {id_: "fares"}}).json()["relabelled"] == 1
    assert client.get(url).json()["label"] == next(qindex.load(path).calls([id_])).label == "fares"

    assert client.post("/remove", json={"ids": [id_]}).json()["removed"] == 1
    assert id_ not in qindex.load(path)
    assert client.get(url).status_code == 404


def test_an_empty_batch_is_no_error(reader):
    assert reader.post("/query", json={"calls": []}).json() == {"results": []}
    assert reader.post("/add", json={"calls": []}).json()["added"] == 0


def test_a_doubtful_theme_can_be_confirmed(client):
    body = {"calls": [{"id": "a", "label": "itinerery", "text": LOST}]}
    assert client.post("/add", json=body).status_code == 422
    assert client.post("/add", json=body | {"new_themes": True}).json()["added"] == 1


def test_an_index_that_was_replaced_or_lost_is_noticed(client, path):
    qindex.build(sample_calls(30, seed=5)).save(path, overwrite=True)
    assert client.get("/info").json()["calls"] == 30
    aside = path.rename(path.with_suffix(".aside"))
    assert client.get("/health").status_code == client.get("/info").status_code == 503
    aside.rename(path)
    assert client.get("/health").json() == {"status": "ok"}


def test_queries_go_on_while_a_change_waits_for_another_writer(client, path):
    with ThreadPoolExecutor(1) as pool:
        with qindex.editing(path) as index:
            change = pool.submit(client.post, "/add", json={"calls": [{"id": "a", "text": LOST}]})
            index.add([qindex.Call("b", None, [qindex.Turn("", LOST)])])
            assert client.post("/query", json={"calls": [LOST]}).status_code == 200
            assert not change.done()
        assert change.result().status_code == 200
    assert client.get("/info").json()["calls"] == 162


def test_queries_go_on_while_partial_ones_wait_for_their_model(client, monkeypatch):
    waiting, arrived, fitted = 33, Semaphore(0), Event()  # a default pool has at most 32 threads
    decode = api._decode

    def counted_decode(decoder, content):
        if b"partial" in bytes(content):
            arrived.release()
        return decode(decoder, content)

    def slow_fit(model, sample):
        fitted.wait()
        return Openings(model, None)

    monkeypatch.setattr(api, "_decode", counted_decode)
    monkeypatch.setattr("qindex.query.fit_openings", slow_fit)
    with ThreadPoolExecutor(waiting) as pool:
        body = {"calls": [LOST], "partial": True}
        partial = [pool.submit(client.post, "/query", json=body) for _ in range(waiting)]
        try:
            assert all(arrived.acquire(timeout=30) for _ in partial)
            assert client.post("/query", json={"calls": [LOST]}, timeout=30).status_code == 200
        finally:
            fitted.set()
    assert {answer.result().status_code for answer in partial} == {200}


def test_clients_see_no_error_during_changes_and_a_kill_loses_none(command, path):
    server, stop = command(path, token="given"), Event()

    def keep_asking():
        statuses = set()
        while not statuses or not stop.wait(0.25):
            statuses.add(server.client.post("/query", json={"calls": [LOST]}).status_code)
        return statuses

    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(keep_asking) for _ in range(16)]
        try:
            server.client.post(
                "/add", json={"calls": [{"id": "a", "text": LOST}]}
            ).raise_for_status()
            server.client.post("/relabel", json={"labels": {"a": "fares"}}).raise_for_status()
        finally:
            stop.set()
    assert [client.result() for client in clients] == [{200}] * 16
    server.client.post("/add", json={"calls": [{"id": "b", "text": LOST}]}).raise_for_status()
    server.process.kill()
    server.process.wait()
    assert [call.label for call in qindex.load(path).calls(["a", "b"])] == ["fares", None]
