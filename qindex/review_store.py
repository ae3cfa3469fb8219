"""Batches of calls under review and the decisions on them, in a SQLite file beside the index.

The file holds a call's masked text only while the index does not hold the call. Once it does, the
row just refers to it, and the row is deleted when the call is erased from the index.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from qindex.calls import Call
from qindex.errors import IndexFileError
from qindex.outputs import copy_access
from qindex.results import Result

Kind = Literal["upload", "audit"]

MAX_NUMBER = 2**63 - 1  # of a batch or an item: the largest integer that SQLite holds

_SCHEMA_VERSION = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS batches (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    kind TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS items (
    number INTEGER PRIMARY KEY AUTOINCREMENT,  -- also the order of review
    batch INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    id TEXT NOT NULL,
    state TEXT NOT NULL,  -- accepted, open, skipped, decided or applied
    label TEXT,           -- the reviewer's
    step INTEGER,         -- the order of a batch's decisions, for undo
    suggested TEXT,       -- the audit's theme
    stored INTEGER NOT NULL,
    result BLOB,
    call BLOB             -- NULL if the call is stored in the index
);
CREATE INDEX IF NOT EXISTS items_by_state ON items (batch, state);
CREATE INDEX IF NOT EXISTS items_by_step ON items (batch, step);
CREATE INDEX IF NOT EXISTS items_by_id ON items (id, stored);
PRAGMA user_version = {_SCHEMA_VERSION};
COMMIT;
"""


class Batch(NamedTuple):
    """A batch, and how many of its calls are in each state."""

    number: int
    name: str
    kind: Kind
    accepted: int = 0
    open: int = 0
    skipped: int = 0
    decided: int = 0
    applied: int = 0

    @property
    def done(self) -> int:
        return self.skipped + self.decided + self.applied

    @property
    def doubtful(self) -> int:
        return self.open + self.done


class Item(NamedTuple):
    """One call of a batch. `call` is None if the index holds the call."""

    number: int
    id: str
    label: str | None
    suggested: str | None
    call: Call | None
    result: Result | None


class ReviewStore:
    """The review file of the index at `index_path`. It is created by the first batch.

    Each method is one transaction, which is on disk when the method returns. Threads and
    processes may share the file.
    """

    def __init__(self, index_path: Path) -> None:
        self._index_path = index_path

    @property
    def path(self) -> Path:
        """Beside the file that the index's path leads to now, which a link may change."""
        return Path(f"{os.path.realpath(self._index_path)}.review")

    def batches(self) -> list[Batch]:
        """Newest first."""
        with self._reading() as db:
            counts = db.execute("SELECT batch, state, count(*) FROM items GROUP BY 1, 2").fetchall()
            rows = db.execute("SELECT number, name, kind FROM batches ORDER BY number DESC")
            batches = {row[0]: Batch(*row) for row in rows}
        for number, state, count in counts:
            batches[number] = batches[number]._replace(**{state: count})
        return list(batches.values())

    def batch(self, number: int) -> Batch | None:
        with self._reading() as db:
            row = db.execute("SELECT * FROM batches WHERE number = ?", [number]).fetchone()
            counts = "SELECT state, count(*) FROM items WHERE batch = ? GROUP BY state"
            return Batch(*row, **dict(db.execute(counts, [number]))) if row else None

    def items(self, batch: int, state: str | None = None, *, limit: int = -1) -> list[Item]:
        """A batch's calls in the order of review, or only those in one state."""
        if state is None:
            return self._items("batch = ? ORDER BY number LIMIT ?", batch, limit)
        return self._items("batch = ? AND state = ? ORDER BY number LIMIT ?", batch, state, limit)

    def item(self, batch: int, number: int) -> Item | None:
        return next(iter(self._items("batch = ? AND number = ?", batch, number)), None)

    def results(self) -> list[Result]:
        """What the index answered for each uploaded call when it was uploaded."""
        with self._reading() as db:
            rows = db.execute("SELECT result FROM items WHERE result IS NOT NULL")
            return [msgspec.json.decode(result, type=Result) for (result,) in rows]

    def labels(self) -> dict[str, str]:
        """The reviewers' latest label for each id, applied or not."""
        with self._reading() as db:
            rows = db.execute("SELECT id, label FROM items WHERE label NOT NULL ORDER BY number")
            return dict(rows)

    def waiting_calls(self) -> list[Call]:
        """The calls that are here and not in the index."""
        return [item.call for item in self._items("NOT stored") if item.call]

    def add_upload(self, name: str, calls: Iterable[Call], results: Iterable[Result]) -> int:
        """Keep masked calls and their results, in the order of review. Returns the batch."""
        encode = msgspec.json.encode
        with self._writing(create=True) as db:
            (batch,) = db.execute(
                "INSERT INTO batches (name, kind) VALUES (?, 'upload') RETURNING number", [name]
            ).fetchone()
            db.executemany(
                "INSERT INTO items (batch, id, state, stored, result, call) "
                "VALUES (?, ?, ?, FALSE, ?, ?)",
                (
                    (
                        batch,
                        call.id,
                        "accepted" if result.status == "accepted" else "open",
                        encode(_without_stored_calls(result)),
                        encode(call),
                    )
                    for call, result in zip(calls, results, strict=True)
                ),
            )
        return int(batch)

    def set_audit(self, name: str, suggestions: Mapping[str, str]) -> int:
        """Replace the audit's undecided calls with these suspects. Returns the batch."""
        with self._writing(create=True) as db:
            (batch,) = (
                db.execute("SELECT number FROM batches WHERE kind = 'audit'").fetchone()
                or db.execute(
                    "INSERT INTO batches (name, kind) VALUES (?, 'audit') RETURNING number", [name]
                ).fetchone()
            )
            db.execute("DELETE FROM items WHERE batch = ? AND label IS NULL", [batch])
            decided = "SELECT id FROM items WHERE batch = ? AND state = 'decided'"
            pending = {id_ for (id_,) in db.execute(decided, [batch])}
            db.executemany(
                "INSERT INTO items (batch, id, state, stored, suggested) "
                "VALUES (?, ?, 'open', TRUE, ?)",
                ((batch, id_, theme) for id_, theme in suggestions.items() if id_ not in pending),
            )
        return int(batch)

    def decide(self, batch: int, number: int, label: str | None) -> bool:
        """Record a label, or with None a skip. False if the call is gone or already applied."""
        with self._writing() as db:
            return bool(
                db.execute(
                    "UPDATE items SET state = :state, label = :label, "
                    "step = 1 + (SELECT coalesce(max(step), 0) FROM items WHERE batch = :batch) "
                    "WHERE batch = :batch AND number = :number AND state != 'applied'",
                    {
                        "state": "skipped" if label is None else "decided",
                        "label": label,
                        "batch": batch,
                        "number": number,
                    },
                ).rowcount
            )

    def undo(self, batch: int) -> int | None:
        """Take back the last decision or skip that is not applied. Returns its item's number."""
        with self._writing() as db:
            row = db.execute(
                "UPDATE items SET state = 'open', label = NULL, step = NULL WHERE number = "
                "(SELECT number FROM items WHERE batch = ? AND step NOT NULL "
                "ORDER BY step DESC LIMIT 1) RETURNING number",
                [batch],
            ).fetchone()
        return int(row[0]) if row else None

    def reopen_skipped(self, batch: int) -> None:
        with self._writing() as db:
            db.execute(
                "UPDATE items SET state = 'open', step = NULL "
                "WHERE batch = ? AND state = 'skipped'",
                [batch],
            )

    def mark_applied(self, batch: int, labels: Mapping[int, str]) -> None:
        """Record that the index now has these labels, by item number."""
        with self._writing() as db:
            db.executemany(
                "UPDATE items SET state = 'applied', label = ?, step = NULL "
                "WHERE batch = ? AND number = ?",
                ((label, batch, number) for number, label in labels.items()),
            )

    def rename_themes(self, names: Mapping[str, str]) -> None:
        """Give themes these new names in every decision, suggestion and result."""
        if not names:
            return
        with self._writing() as db:
            db.create_function("renamed", 1, lambda theme: names.get(theme, theme))
            db.create_function("renamed_in", 1, lambda result: result and _renamed(result, names))
            db.execute(
                "UPDATE items SET label = renamed(label), suggested = renamed(suggested), "
                "result = renamed_in(result)"
            )

    def discard(self, batch: int) -> None:
        with self._writing(erases=True) as db:
            db.execute("DELETE FROM batches WHERE number = ?", [batch])

    def erase(self, ids: Collection[str]) -> None:
        """Delete these calls from every batch, and from the file's bytes."""
        if not ids:
            return
        with self._writing(erases=True) as db:
            db.executemany("DELETE FROM items WHERE id = ?", ([id_] for id_ in ids))
            # A batch is named after its file, and the name of a one-call file is the call's id.
            db.execute("DELETE FROM batches WHERE number NOT IN (SELECT batch FROM items)")

    def erase_removed(self, find: Callable[[list[str]], Container[str]]) -> None:
        """Erase the calls that the index had and no longer has. Hold the index's lock.

        Args:
            find: given some ids, returns those that the index has.
        """
        ids = self._ids(stored=True)
        found = find(ids)
        self.erase([id_ for id_ in ids if id_ not in found])

    def mark_stored(self, find: Callable[[list[str]], Container[str]]) -> None:
        """Drop the copies of calls that the index now has. Hold the index's lock."""
        ids = self._ids(stored=False)
        found = find(ids)
        with self._writing() as db:
            db.executemany(
                "UPDATE items SET stored = TRUE, call = NULL WHERE id = ?",
                ([id_] for id_ in ids if id_ in found),
            )

    def _ids(self, *, stored: bool) -> list[str]:
        with self._reading() as db:
            rows = db.execute("SELECT DISTINCT id FROM items WHERE stored = ?", [stored])
            return [id_ for (id_,) in rows]

    def _items(self, condition: str, *values: object) -> list[Item]:
        columns = "number, id, label, suggested, call, result"
        with self._reading() as db:
            rows = db.execute(f"SELECT {columns} FROM items WHERE {condition}", values).fetchall()
        return [
            Item(
                number=number,
                id=id_,
                label=label,
                suggested=suggested,
                call=call and msgspec.json.decode(call, type=Call),
                result=result and msgspec.json.decode(result, type=Result),
            )
            for number, id_, label, suggested, call, result in rows
        ]

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as db, db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def _writing(
        self, *, create: bool = False, erases: bool = False
    ) -> Iterator[sqlite3.Connection]:
        with self._connection(create=create) as db:
            with db:
                db.execute("BEGIN IMMEDIATE")
                yield db
            if erases and db.total_changes:
                # secure_delete misses the copies that a row leaves when it moves between pages.
                db.executescript("PRAGMA temp_store = MEMORY; VACUUM;")

    @contextmanager
    def _connection(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create and not self.path.exists():
                self.path.touch(0o600)  # private until it has the index's permissions
                copy_access(self._index_path, self.path)
            if exists := self.path.exists():
                self._follow_permissions()
            # Without a file there are no batches, and an empty database says so to every query.
            target = self.path if exists else ":memory:"
            with closing(sqlite3.connect(target, timeout=60, isolation_level=None)) as db:
                self._prepare(db)
                yield db
        except (sqlite3.Error, OSError) as error:
            raise IndexFileError(f"cannot use {self.path}: {error}") from None

    def _follow_permissions(self) -> None:
        """Copy a change of the index's mode or group, if this user may."""
        index, own = self._index_path.stat(), self.path.stat()
        differs = (index.st_mode, index.st_gid) != (own.st_mode, own.st_gid)
        if differs and os.name == "posix" and os.geteuid() in (0, own.st_uid):
            copy_access(self._index_path, self.path)

    def _prepare(self, db: sqlite3.Connection) -> None:
        # secure_delete overwrites deleted rows. EXTRA also syncs the removal of the journal.
        db.executescript(
            "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA;"
        )
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > _SCHEMA_VERSION:
            raise IndexFileError(f"{self.path} was written by a newer version of qindex")
        if not version:
            db.executescript(_SCHEMA)


def _without_stored_calls(result: Result) -> Result:
    """Neighbours and explanations name and quote stored calls, which may be erased later."""
    return msgspec.structs.replace(result, neighbors=[], explanation=None)


def _renamed(encoded: bytes, names: Mapping[str, str]) -> bytes:
    """An encoded result with its themes renamed. Merged themes add up their votes."""
    result = msgspec.json.decode(encoded, type=Result)
    label, second = (theme and names.get(theme, theme) for theme in (result.label, result.second))
    votes = defaultdict[str, float](float)
    for theme, share in result.votes.items():
        votes[names.get(theme, theme)] += share
    renamed = msgspec.structs.replace(
        result,
        label=label,
        second=None if second == label else second,
        votes=dict(sorted(votes.items(), key=lambda vote: -vote[1])),
    )
    return msgspec.json.encode(renamed)
