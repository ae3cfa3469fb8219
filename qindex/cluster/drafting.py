"""Read calls into drafts: on the workers where the input is files, and otherwise here."""

from collections.abc import Iterable, Mapping
from itertools import chain, islice

from qindex.calls import Call
from qindex.cluster.folder import Staging
from qindex.cluster.pieces import Draft, Piece
from qindex.cluster.workers import Workers
from qindex.corpus import Corpus
from qindex.readers import Reading
from qindex.readers.parts import Part, PartReading, Report, divide, is_divisible, reunite
from qindex.runtime.progress import track


def draft(
    calls: Iterable[Call], shard_calls: int, shares: int, staged: Staging, workers: Workers
) -> list[Piece]:
    """Drafts of at most `shard_calls` calls, in input order. Files are cut in `shares` or more."""
    if not (isinstance(calls, Reading) and is_divisible(calls)):
        return _write(calls, {}, shard_calls, staged)
    parts = divide(calls, shares, workers.map)
    labels = workers.share(calls.join and calls.join.labels)
    outcomes = workers.map(_read, parts, labels, shard_calls, staged)
    done = list(track(outcomes, "Reading calls", len(parts)))
    reunite(calls, [report for _, report in done])
    return [piece for pieces, _ in done for piece in pieces]


def _read(
    part: Part, labels: Mapping[str, str] | None, shard_calls: int, staged: Staging
) -> tuple[list[Piece], Report]:
    reading = PartReading(part, labels)
    return _write(reading, reading.stems, shard_calls, staged), reading.report()


def _write(
    calls: Iterable[Call], stems: Mapping[str, str], shard_calls: int, staged: Staging
) -> list[Piece]:
    remaining = iter(calls)
    return [
        _write_one(chain([first], islice(remaining, shard_calls - 1)), stems, staged)
        for first in remaining
    ]


def _write_one(calls: Iterable[Call], stems: Mapping[str, str], staged: Staging) -> Piece:
    places = []

    def noting_place(call: Call) -> Call:
        places.append(getattr(call, "place", ""))  # `to_store` refuses what is not a call
        return call

    corpus = Corpus.to_store(map(noting_place, calls))
    saved = staged.save(Draft(corpus, places, [stems.get(id_, "") for id_ in corpus.ids]))
    return Piece(*saved, size=len(corpus), is_draft=True)
