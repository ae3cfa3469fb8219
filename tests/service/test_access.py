"""The token, the Host and Origin checks, the limits, read-only mode and the log."""

import http.client
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

import qindex
from qindex.service import api, workbench
from qindex.service.app import create_app

ROUTES = [
    (method, re.sub(r"\{.*?\}", "1", route.path))
    for router in (api.router, *workbench.ROUTERS)
    for route in router.routes
    for method in route.methods
]
READING_POSTS = {"/query", "/search", "/discover"}


@pytest.fixture
def stranger(reader):
    with httpx.Client(base_url=reader.base_url, trust_env=False) as client:
        yield client


def test_everything_but_health_needs_the_token(stranger):
    others = [("GET", "/openapi.json"), ("GET", "/static/workbench.js"), ("GET", "/?token=wrong")]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}):
        for method, url in ROUTES + others:
            status = stranger.request(method, url, headers=headers).status_code
            assert status == (200 if url == "/health" else 401), url


def test_the_link_signs_a_browser_in(reader, stranger):
    answer = stranger.get(reader.link)
    assert answer.headers["location"] == "/"
    assert "HttpOnly" in answer.headers["set-cookie"]
    assert reader.link.partition("=")[2] not in answer.headers["set-cookie"]
    assert stranger.get("/info").status_code == 200
    body, own = {"calls": ["hello"]}, {"Origin": str(reader.base_url)}
    assert stranger.post("/query", json=body, headers=own).status_code == 200
    assert stranger.post("/query", json=body).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234"}, 200),
        ({"Host": "[::1]:1234"}, 200),
        ({"Host": "qindex.test", "Origin": "https://qindex.test"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Host": "localhost.other.test"}, 403),
        ({"Host": "other.test@localhost"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
    ids=str,
)
def test_host_and_origin_are_checked_even_with_the_token(reader, headers, status):
    assert reader.get("/calls/synthetic-0-00001", headers=headers).status_code == status


def test_a_long_body_is_refused_before_it_is_sent(reader):
    connection = http.client.HTTPConnection(reader.base_url.host, reader.base_url.port, timeout=60)
    headers = {"Authorization": reader.headers["Authorization"], "Content-Length": "1000001"}
    connection.request("POST", "/query", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_a_chunked_body_and_a_long_batch_are_refused(reader):
    assert reader.post("/query", content=iter([b" " * 600_000] * 2)).status_code == 413
    assert reader.post("/query", json={"calls": ["hello"] * 50}).status_code == 200
    answer = reader.post("/query", json={"calls": ["hello"] * 51})
    assert answer.status_code == 413
    assert "calls" in answer.json()["detail"]


def test_read_only_refuses_every_change(start, path):
    client, before = start(path, read_only=True), path.read_bytes()
    for method, url in ROUTES:
        if method == "POST" and url not in READING_POSTS:
            assert client.post(url).status_code == 403, url
    assert client.post("/query", json={"calls": ["hello"]}).status_code == 200
    assert "read-only" in client.get("/review").text
    assert [*path.parent.iterdir()] == [path]
    assert path.read_bytes() == before


def test_the_command_prints_a_link_and_logs_no_secret(command, path):
    server = command(path, "--read-only")
    url, _, token = server.link.partition("?token=")
    assert url.startswith("http://127.0.0.1:")
    assert len(token) >= 32
    assert server.client.get(server.link).status_code == 200
    server.client.post("/query", json={"calls": ["my zebra is lost", {"zebra": 1}]})
    for route in ("/search?q=zebra", "/calls/zebra", "/zebra"):
        server.client.get(route)
    assert server.client.post("/remove", json={"ids": ["zebra"]}).status_code == 403
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0
    log = server.log.read_text()
    assert "POST /query 422" in log
    assert "GET /calls/{id} 404" in log
    assert not [secret for secret in (token, "zebra", "Traceback") if secret in log]


def test_a_crash_is_logged_without_its_message(client, monkeypatch, caplog):
    def fail(self, calls, **options):
        raise KeyError(*calls)

    monkeypatch.setattr(qindex.Index, "query", fail)
    answer = client.post("/query", json={"calls": ["my zebra is lost"]})
    assert answer.status_code == 500
    assert "KeyError" in caplog.text
    assert "zebra" not in caplog.text + answer.text


def test_a_given_token_is_used_and_not_printed(original, monkeypatch):
    class ReadyError(Exception):
        pass

    def stop(link):
        raise ReadyError(link)

    monkeypatch.setenv("QINDEX_TOKEN", "given")
    with pytest.raises(ReadyError, match=r"^http://127.0.0.1:\d+/$"):
        qindex.serve(original, port=0, on_ready=stop)
    with pytest.raises(qindex.QindexError, match="token"):
        create_app(original, token="")


def test_a_port_in_use_and_a_missing_index_are_one_line_errors(original, run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        printed = run("serve", original, "--port", taken.getsockname()[1], code=2)
    assert "in use" in printed.err
    assert "nowhere.h5" in run("serve", "nowhere.h5", "--port", 0, code=1).err


def test_without_the_extra_only_serving_fails(original):
    script = (
        "import sys; sys.modules['fastapi'] = None; from qindex import serve; serve(sys.argv[1])"
    )
    done = subprocess.run([sys.executable, "-c", script, original], capture_output=True, text=True)
    assert "UsageError: serving needs the `serve` extra" in done.stderr
