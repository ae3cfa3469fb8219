"""Give each new call its final id, and find the stored calls that new ones repeat."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from qindex.corpus import Record, name_ids, repeated_id
from qindex.errors import InputError
from qindex.indexing.builder import encode_ids
from qindex.indexing.drafts import ORIGINS, Sink
from qindex.labels import column_key, label_key
from qindex.reader import IndexReader
from qindex.runtime.arrays import I64, U64
from qindex.store.shard import Shard
from qindex.text.transcripts import hash_texts


class _NewCall(NamedTuple):
    """A call in a draft. `row` is its position in all the drafts together."""

    row: int
    id: str
    record: Record
    digest: int
    place: str
    source: str
    stem: str


def assign_ids(drafts: IndexReader, stored: IndexReader, sink: Sink) -> IndexReader:
    """The drafts, with an id for each call that no other new call has.

    A call that is named after its file gets the id under which that file is already stored. If
    another file has taken its name, it gets a longer part of its path.

    Raises:
        InputError: two new calls were given the same id.
    """
    drafts = _renamed(drafts, _numbered_stems(drafts), sink)
    if len(stored) and len(drafts):
        drafts = _renamed(drafts, _file_ids(drafts, stored), sink)
    places: dict[str, str] = {}
    for call in _new_calls(drafts, _repeated_hashes(drafts)):
        if call.id in places:
            raise repeated_id(call.id, call.place, places[call.id])
        places[call.id] = call.place
    return drafts


def rows_to_replace(drafts: IndexReader, stored: IndexReader, replace: bool) -> I64:
    """The stored rows that share an id with a new call.

    Raises InputError if there are any and `replace` is false.
    """
    shared = np.intersect1d(drafts.per_row("id_hashes"), stored.per_row("id_hashes"))
    calls = _new_calls(drafts, shared)
    rows = stored.find([call.id for call in calls])
    if rows and not replace:
        digests = stored.per_row("digests")
        if other := [c.id for c in calls if c.id in rows and digests[rows[c.id]] != c.digest]:
            raise InputError(
                f"the index already has {name_ids(other)}, with other text; if the new call is "
                "another call, give it another id or file name, and only if it is a corrected "
                "transcript, use `replace=True`"
            )
        raise InputError(
            f"the index already has {name_ids(list(rows))}, with the same text; "
            "use `replace=True` to store the new labels and metadata"
        )
    return np.array(list(rows.values()), np.int64)


def _numbered_stems(drafts: IndexReader) -> dict[int, str]:
    """New ids, by row, for generated ids that collide across workers.

    Each worker numbers its own duplicates. This numbers them as a single reader would have.
    """
    calls = [call for call in _new_calls(drafts, _repeated_hashes(drafts)) if call.stem]
    if not calls:
        return {}
    from qindex.readers.reading import unique_id

    uses = Counter[str]()
    return {call.row: id_ for call in calls if (id_ := unique_id(call.stem, uses)) != call.id}


def _file_ids(drafts: IndexReader, stored: IndexReader) -> dict[int, str]:
    """A new id for each call that is named after its file and needs one."""
    calls = _new_calls(drafts, np.concatenate(list(drafts.map(_hashes_of_files))))
    if not calls:
        return {}
    ids_of_source = defaultdict(list)
    for found in stored.map(_ids_from, shared=({call.source for call in calls},)):
        for id_, source in found.items():
            ids_of_source[source].append(id_)
    files = {(_file_name(call.source), call.digest) for call in calls}
    copies = defaultdict(list)
    for pairs in stored.map(_copies_of, shared=(files,)):
        for file, id_ in pairs:
            copies[file].append(id_)
    names = [name for call in calls for name in _names(call)]
    rows = stored.find([*names, *(id_ for ids in copies.values() for id_ in ids)])
    taken = set(drafts.find(names))
    namesakes = {each.id: each for each in stored.records(np.array([*rows.values()], np.int64))}
    digests = stored.per_row("digests")
    transcripts_in = cache(_transcripts_in)

    def has_moved(call: _NewCall, id_: str) -> bool:
        """Whether the stored call's file is now this call's. A move may correct its label."""
        old = namesakes[id_]
        if digests[rows[id_]] != call.digest or _conflict(old, call.record):
            return False
        folder, _, name = (old.source or "").rpartition("/")
        return not old.source or name not in transcripts_in(folder)

    def id_for(call: _NewCall) -> str:
        if known := ids_of_source[call.source]:
            return str(known.pop(known.index(call.id) if call.id in known else 0))
        free = [name for name in _names(call) if name not in owned]
        for id_ in (*free, *copies[_file_name(call.source), call.digest]):
            if id_ in rows and id_ not in owned and has_moved(call, id_):
                return id_
        if call.id not in rows or not namesakes[call.id].source:
            return call.id  # the id is free, or the stored call's id did not come from a file
        longer = [name for name in free if len(name) > len(call.id)]
        return next((name for name in longer if name not in rows and name not in taken), call.id)

    owned = {id_ for ids in ids_of_source.values() for id_ in ids}
    renamed = {}
    for call in calls:
        owned.add(id_ := id_for(call))
        if id_ != call.id:
            renamed[call.row] = id_
    return renamed


def _hashes_of_files(shard: Shard) -> U64:
    return shard.id_hashes[shard.sources.codes >= 0]


def _ids_from(shard: Shard, sources: Container[str]) -> dict[str, str]:
    """The id and source of each call that came from one of these files."""
    is_wanted = np.array([source in sources for source in shard.sources.values], np.bool_)
    rows = shard.live_rows[shard.sources.map(is_wanted, False)[shard.live_rows]]
    return dict(zip(shard.ids[rows], shard.sources.take(rows), strict=True))


def _copies_of(shard: Shard, files: set[tuple[str, int]]) -> list[tuple[tuple[str, int], str]]:
    """The calls that have the name and the digest of one of these files, as (file, id)."""
    digests = np.array([digest for _, digest in files], np.uint64)
    rows = shard.live_rows[np.isin(shard.digests[shard.live_rows], digests)]
    names = [_file_name(source or "") for source in shard.sources.take(rows)]
    found = zip(names, shard.digests[rows].tolist(), strict=True)
    return [(file, id_) for file, id_ in zip(found, shard.ids[rows], strict=True) if file in files]


def _file_name(source: str) -> str:
    return source.rpartition("/")[2]


def _transcripts_in(folder: str) -> set[str]:
    """The names of a folder's transcripts, with and without their suffixes."""
    from qindex.readers.formats import EXTENSIONS, extension

    try:
        listed = os.listdir(f"{folder}/")  # noqa: PTH208 (only the names are needed)
    except OSError:
        return set()
    names = {unicodedata.normalize("NFC", name) for name in listed if extension(name) in EXTENSIONS}
    return names | {name.removesuffix(".gz").rpartition(".")[0] for name in names}


def _conflict(old: Record, new: Record) -> bool:
    """Whether two calls both have a group or a column of metadata, and differ in it."""
    if old.group and new.group and old.group != new.group:
        return True
    a, b = (
        {column_key(k): label_key(str(v)) for k, v in each.metadata.items() if v not in (None, "")}
        for each in (old, new)
    )
    return any(a[column] != b[column] for column in a.keys() & b.keys())


def _names(call: _NewCall) -> Iterator[str]:
    """The call's id, and then each suffix of its file's path: 0412, lost/0412, calls/lost/0412."""
    yield call.id
    parts = call.source.strip("/").split("/")
    for first in reversed(range(len(parts))):
        yield "/".join(parts[first:])


def _repeated_hashes(drafts: IndexReader) -> U64:
    hashes = np.sort(drafts.per_row("id_hashes"))
    repeated: U64 = hashes[1:][hashes[1:] == hashes[:-1]]
    return repeated


def _new_calls(drafts: IndexReader, hashes: U64) -> list[_NewCall]:
    """The new calls whose id or stem has one of these hashes."""
    if not len(hashes):
        return []
    found = drafts.map(_new_calls_in, drafts.offsets[:-1].tolist(), shared=(hashes,))
    return [call for calls in found for call in calls]


def _new_calls_in(draft: Shard, first_row: int, hashes: U64) -> list[_NewCall]:
    places, stems = draft.read(ORIGINS)
    rows = np.flatnonzero(np.isin(draft.id_hashes, hashes) | np.isin(hash_texts(stems), hashes))
    return [
        _NewCall(
            row=first_row + row,
            id=record.id,
            record=record,
            digest=int(draft.digests[row]),
            place=places[row] or f"call {first_row + row + 1}",
            source=record.source or "",
            stem=stems[row],
        )
        for row, record in zip(rows.tolist(), draft.records(rows), strict=True)
    ]


def _renamed(drafts: IndexReader, ids: Mapping[int, str], sink: Sink) -> IndexReader:
    if not ids:
        return drafts
    shards = drafts.map(_with_ids, drafts.offsets[:-1].tolist(), shared=(ids, sink))
    return IndexReader(list(shards), drafts.executor)


def _with_ids(draft: Shard, first_row: int, ids: Mapping[int, str], sink: Sink) -> Shard:
    old = draft.ids[:-1].tolist()
    new = [ids.get(row, id_) for row, id_ in enumerate(old, first_row)]
    return draft if new == old else sink(draft.with_datasets(encode_ids(new)))
