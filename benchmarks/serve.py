"""Time `qindex serve` on loopback beside the Python API, load it during changes, and kill it."""

import argparse
import http.client
import os
import secrets
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import msgspec

import qindex
from benchmarks.timing import timed
from benchmarks.workloads import Work
from qindex import Call, Index, Turn
from qindex.sample import write_calls

SINGLE_QUERIES, BATCH_RUNS, CLIENTS, CHANGE_ROUNDS, KEY_PRESSES = 300, 7, 16, 2, 20
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
# Milliseconds from a key press until the browser has drawn the frame with the next call.
KEY_TO_FRAME = """() => new Promise((resolve) => {
  const start = performance.now();
  const afterFrame = () => setTimeout(() => resolve(performance.now() - start));
  new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(afterFrame);
  }).observe(document.body, { childList: true });
  const key = document.querySelector(".choices button") ? "1" : "s";
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    url: str
    token: str


class Client:
    """One kept-alive connection. The standard library's client adds the least time of its own."""

    def __init__(self, server: Server) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=300)
        self._headers = {"Authorization": f"Bearer {server.token}"}

    def post(self, route: str, body: bytes) -> Any:
        self._connection.request("POST", route, body, self._headers)
        response = self._connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise http.client.HTTPException(f"{route}: {response.status} {content!r}")
        return msgspec.json.decode(content)


@contextmanager
def serving(path: Path) -> Iterator[Server]:
    token = secrets.token_hex()
    with subprocess.Popen(
        [sys.executable, "-m", "qindex", "serve", path, "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"QINDEX_TOKEN": token},
        text=True,
    ) as process:
        try:
            yield Server(process, process.stdout.readline().strip(), token)
        finally:
            process.kill()


def body_of(calls: list[Call]) -> bytes:
    return msgspec.json.encode({"calls": [{"id": call.id, "turns": call.turns} for call in calls]})


def single_queries(index: Index, server: Server, calls: list[Call]) -> None:
    """Each side runs alone, so that neither finds the other's data in the CPU's caches."""
    client, bodies = Client(server), [body_of([call]) for call in calls]
    python, served = [], []
    for _ in range(3):
        python += [timed(partial(index.query, [call]))[0] for call in calls]
        served += [timed(partial(client.post, "/query", body))[0] for body in bodies]
    inside, outside = 1e3 * median(python), 1e3 * median(served)
    figure = f"{outside - inside:.2f} ms ({outside:.2f} and {inside:.2f})"
    row("one call over HTTP, less one in Python (medians)", figure, "at most 1.5 ms")


def batches(index: Index, server: Server, calls: list[Call]) -> None:
    client, body = Client(server), body_of(calls)
    python, served = [], []
    for _ in range(BATCH_RUNS):
        python.append(timed(lambda: index.query(calls))[0])
        served.append(timed(lambda: client.post("/query", body))[0])
    inside, outside = len(calls) / min(python), len(calls) / min(served)
    figure = f"{outside / inside:.0%} ({outside:,.0f} and {inside:,.0f} calls a second)"
    row(f"batches of {len(calls):,} over HTTP, as a share of Python", figure, "at least 80%")


def key_presses(server: Server, calls: list[Call], folder: Path) -> None:
    title = "from a key press to the next call on screen"
    if not (chromium := shutil.which("chromium")):
        row(title, "not run: chromium is not on the PATH", "100 ms")
        return
    from playwright.sync_api import sync_playwright

    write_calls(calls, folder / "batch.jsonl")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        page.goto(f"{server.url}?token={server.token}")
        page.goto(f"{server.url}review")
        page.set_input_files("input[type=file]", folder / "batch.jsonl")
        page.get_by_role("button", name="Upload").click()
        page.wait_for_selector("#progress", timeout=300_000)
        times = []
        while len(times) < KEY_PRESSES and page.query_selector("#call-id"):
            page.wait_for_timeout(300)  # a very quick reviewer
            times.append(page.evaluate(KEY_TO_FRAME))
    figure = "not run: no call was doubtful"
    if times:
        figure = f"median {median(times):.0f} ms, slowest {max(times):.0f} ms of {len(times)}"
    row(title, figure, "100 ms")


def changes_and_a_kill(server: Server, path: Path, calls: list[Call], theme: str) -> None:
    """Query during adds and relabels, then kill the server in the middle of a further change."""
    stop, enough = threading.Event(), threading.Event()
    acknowledged: dict[str, str | None] = {}

    def keep_asking(call: Call) -> list[float | None]:
        """The seconds that each query took, or None for an error."""
        client, body, times = Client(server), body_of([call]), []
        while not stop.wait(0.05):
            try:
                times.append(timed(partial(client.post, "/query", body))[0])
            except (OSError, http.client.HTTPException):
                client = Client(server)
                times.append(None)
        return times

    def keep_changing() -> None:
        client = Client(server)
        try:
            for number, call in zip(count(), cycle(calls)):
                id_ = f"added-{number}"
                client.post("/add", body_of([Call(id_, None, [*call.turns, Turn("", id_)])]))
                acknowledged[id_] = None
                client.post("/relabel", msgspec.json.encode({"labels": {id_: theme}}))
                acknowledged[id_] = theme
                if number + 1 == CHANGE_ROUNDS:
                    enough.set()
        finally:
            enough.set()

    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients = [pool.submit(keep_asking, call) for call in calls[:CLIENTS]]
        changer = pool.submit(keep_changing)
        enough.wait(300)
        stop.set()
        times = [seconds for client in clients for seconds in client.result()]
        failed_early = changer.done()
        server.process.kill()
        with suppress(*() if failed_early else (OSError, http.client.HTTPException)):
            changer.result()
    server.process.wait()

    answered = [seconds for seconds in times if seconds is not None]
    figure = f"{len(times) - len(answered)} of {len(times):,}"
    figure += f" (median {1e3 * median(answered):.0f} ms, slowest {1e3 * max(answered):.0f} ms)"
    row(f"errors of {CLIENTS} clients during adds and relabels", figure, "0")
    index = qindex.load(path)
    stored = {call.id: call.label for call in index.calls([i for i in acknowledged if i in index])}
    lost = sum(
        id_ not in stored or label not in (None, stored[id_]) for id_, label in acknowledged.items()
    )
    row("calls whose acknowledged change a kill lost", f"{lost} of {len(acknowledged)}", "0")


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.serve", description=__doc__)
    add = parser.add_argument
    add("--calls", type=int, default=100_000, help="the index's size, up to the default of 100000")
    add("--cache", type=Path, default="build/works", help="folder for the generated calls")
    options = parser.parse_args()
    work = Work("100000", options.cache, options.calls if options.calls < 100_000 else None)
    work.write()
    queries = [Call(call.id, None, call.turns) for call in qindex.read(work.queries)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "calls.h5")
        qindex.build(qindex.read(work.calls)).save(path)
        index = qindex.load(path)
        print(f"{len(index):,} calls ({work.origin}), system {index.settings.system}\n")
        row("what", "measured", "target")
        row("---", "---", "---")
        with serving(path) as server:
            single_queries(index, server, queries[:SINGLE_QUERIES])
            batches(index, server, queries)
            key_presses(server, queries, Path(folder))
            changes_and_a_kill(server, path, queries, index.themes[0])


if __name__ == "__main__":
    main()
