"""Real servers on loopback, over a small index of synthetic calls."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
import uvicorn

import qindex
from qindex.sample import sample_calls, write_calls
from qindex.service.app import create_app

TOKEN = "a-token-for-tests"


def client_of(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(
        base_url=url, headers=headers, timeout=300, follow_redirects=True, trust_env=False
    )


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "calls.h5"
    qindex.build(sample_calls(160)).save(path)
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copy(original, tmp_path / "calls.h5")


@pytest.fixture(scope="session")
def batch_file(original):
    """Forty calls, of which those cut down to their greeting are sure to be doubtful."""
    calls = [
        replace(call, label=None, turns=call.turns if number % 4 else call.turns[:1])
        for number, call in enumerate(sample_calls(40, seed=1))
    ]
    write_calls(calls, original.with_name("monday.jsonl"))
    return original.with_name("monday.jsonl")


@contextmanager
def serving(path, **options):
    app = create_app(path, token=TOKEN, **options)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with client_of(f"http://127.0.0.1:{listener.getsockname()[1]}", TOKEN) as client:
                client.link = f"{client.base_url}/?token={TOKEN}"
                client.stop = lambda: (setattr(server, "should_exit", True), thread.join())
                yield client
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@pytest.fixture
def start():
    """Serve an index from a thread of this process, and give a client that has the token."""
    with ExitStack() as stack:
        yield lambda path, **options: stack.enter_context(serving(path, **options))


@pytest.fixture
def client(start, path):
    return start(path)


@pytest.fixture(scope="session")
def reader(original):
    """A client of a shared server with small limits, for the tests that change nothing."""
    with serving(original, max_body_mb=1, max_calls=50, allowed_hosts=["qindex.test"]) as client:
        yield client


@pytest.fixture
def command(tmp_path):
    """Run `qindex serve` in a process of its own."""
    with ExitStack() as stack:

        def run(path, *options, token=""):
            log = tmp_path / "server.log"
            process = subprocess.Popen(
                [sys.executable, "-m", "qindex", "serve", path, "--port", "0", *options],
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(log.open("w")),
                env=os.environ | {"QINDEX_TOKEN": token},
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            link = process.stdout.readline().strip()
            assert link, log.read_text()
            url, _, printed = link.partition("?token=")
            client = stack.enter_context(client_of(url, token or printed))
            return SimpleNamespace(process=process, link=link, client=client, log=log)

        yield run
