"""Read new calls into drafts: shards whose ids are not checked yet, and that have no sketches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from qindex.calls import Call
from qindex.corpus import encodable
from qindex.distributed.executor import Executor
from qindex.indexing.analysis import Analyser
from qindex.indexing.builder import build_shard
from qindex.runtime.progress import track
from qindex.store.codecs import Group, Json
from qindex.store.shard import Shard

if TYPE_CHECKING:
    from qindex.readers.parts import Part, Report

# Takes a new shard. For a sharded index, it writes the shard and returns the file-backed copy.
Sink = Callable[[Shard], Shard]


class Origins(NamedTuple):
    """Where each call of a draft came from.

    Attributes:
        places: each call's `Call.place`, for error messages.
        stems: the base of each generated id, or "". Two workers may generate the same id, so
            `assign_ids` numbers the calls that share a stem again.
    """

    places: list[str]
    stems: list[str]


# Only drafts have this group, so it is not part of the file format.
ORIGINS = Group(
    "origins",
    Origins,
    places=Json("places", list[str]),
    stems=Json("stems", list[str]),
)


class Drafter(NamedTuple):
    """Makes drafts of at most `shard_calls` calls, or one draft if that is None."""

    analyser: Analyser
    shard_calls: int | None
    sink: Sink

    def read(self, calls: Iterable[Call], executor: Executor, shares: int) -> list[Shard]:
        """Drafts in input order. A cluster reads files itself, in at least `shares` parts."""
        if executor.is_remote:
            from qindex.readers import Reading, parts

            if isinstance(calls, Reading) and parts.is_divisible(calls):
                divided = parts.divide(calls, shares, executor.map)
                labels = executor.share(calls.join and calls.join.labels)
                outcomes = executor.map(_read_part, divided, self, labels)
                done = list(track(outcomes, "Reading calls", len(divided)))
                parts.reunite(calls, [report for _, report in done])
                return [draft for drafts, _ in done for draft in drafts]
        return self.drafts(track(calls, "Reading calls"), {})

    def drafts(self, calls: Iterable[Call], stems: Mapping[str, str]) -> list[Shard]:
        remaining, rest = iter(calls), self.shard_calls and self.shard_calls - 1
        return [self._draft(chain([first], islice(remaining, rest)), stems) for first in remaining]

    def _draft(self, calls: Iterable[Call], stems: Mapping[str, str]) -> Shard:
        places = []

        def noting_places() -> Iterator[Call]:
            for call in calls:
                # The analysis refuses what is not a call.
                places.append(encodable(getattr(call, "place", "")))
                yield call

        shard = build_shard(noting_places(), self.analyser)
        own_stems = [stems.get(id_, "") for id_ in shard.ids[:-1]] if stems else [""] * shard.size
        return self.sink(shard.with_datasets(ORIGINS.encode(Origins(places, own_stems))))


def _read_part(part: "Part", drafter: Drafter, labels: Any) -> tuple[list[Shard], "Report"]:
    from qindex.readers.parts import PartReading

    reading = PartReading(part, labels)
    return drafter.drafts(reading, reading.stems), reading.report()
