"""The way from calls to their results."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Literal

from qindex.calls import TYPED, Call, Turn
from qindex.classify.answers import answer, listed
from qindex.classify.classifier import Classifier, Queries
from qindex.classify.confidence import Confidence
from qindex.engine.filters import matching
from qindex.engine.options import Options
from qindex.engine.snapshot import Snapshot
from qindex.errors import InputError
from qindex.results import Found, Result
from qindex.runtime.arrays import batches
from qindex.runtime.threads import in_parallel
from qindex.search.approximate import Effort
from qindex.search.row_filter import NO_FILTER, RowFilter
from qindex.search.searcher import TopK
from qindex.text.transcripts import Transcripts

_BATCH = 256


@dataclass(frozen=True, eq=False)
class BaseInquiry(ABC):
    """All that is the same wherever the neighbours are sought."""

    options: Options
    confidence: Confidence | None

    @property
    @abstractmethod
    def search(self) -> Literal["exact", "approx"]:
        """The search that is taken."""

    @property
    @abstractmethod
    def excludes_all(self) -> bool:
        """Whether no stored call meets the conditions."""

    @abstractmethod
    def find(self, queries: Queries) -> Found:
        """The nearest calls, without a vote."""

    @abstractmethod
    def answer_batch(self, calls: Sequence[Call], hidden: Sequence[str] = ()) -> list[Result]:
        """`hidden` is empty, or has for each call the id of a stored one that it may not find."""

    @abstractmethod
    def _stored(self, ids: Sequence[str]) -> list[Call]: ...

    @cached_property
    def threshold(self) -> float:
        """The least confidence that is accepted."""
        confidence, settings = self.confidence, self.options.settings
        return (
            confidence.threshold(settings.target_accuracy, settings.review_rate)
            if confidence
            else inf
        )

    def answer(self, calls: Iterable[str | Call] | str | Call) -> Iterator[Result]:
        """Results in input order. Calls stream through in batches, a batch on each core.

        If reading the calls fails, those read so far are answered before the error is raised.
        """
        failures: list[Exception] = []

        def until_failure() -> Iterator[Call]:
            try:
                yield from as_calls(calls)
            except Exception as failure:
                failures.append(failure)

        for results in in_parallel(self.answer_batch, batches(until_failure(), _BATCH)):
            yield from results
        if failures:
            raise failures.pop()

    def answer_stored(self, ids: Iterable[str]) -> Iterator[Result]:
        for batch in batches(ids, _BATCH):
            yield from self.answer_batch(self._stored(batch), hidden=batch)

    def _conclude(
        self,
        classifier: Classifier,
        calls: Sequence[Call],
        queries: Queries,
        nearest: TopK,
        voters: TopK,
    ) -> list[Result]:
        """The results, given the nearest calls, labelled or not, and the nearest labelled ones."""
        return answer(classifier, calls, queries, nearest, voters, self.confidence, self.options)


@dataclass(frozen=True, eq=False)
class Inquiry(BaseInquiry):
    """A query of one snapshot."""

    snapshot: Snapshot
    effort: Effort | None
    limits: RowFilter

    @classmethod
    def of(cls, snapshot: Snapshot, options: Options) -> "Inquiry":
        where, recall = options.where, options.settings.recall
        effort = snapshot.plan(options.depth, options.search, recall, filtered=bool(where))
        limits = NO_FILTER.within(matching(snapshot.calls, where)) if where else NO_FILTER
        return cls(options, snapshot.confidence, snapshot, effort, limits)

    @property
    def excludes_all(self) -> bool:
        return len(self.limits.allowed) > 0 and not self.limits.allowed.any()

    @property
    def search(self) -> Literal["exact", "approx"]:
        return "approx" if self.effort else "exact"

    def find(self, queries: Queries) -> Found:
        if queries.model is not self.snapshot.model:  # encoded elsewhere, or before a change
            queries = self.snapshot.encode(queries.transcripts)
        nearest = self.snapshot.nearest(queries, self.options.depth, self.effort, self.limits)
        near = nearest.within(self.options.max_distance)
        return Found(*listed(near, self.snapshot.calls.id_array), self.search)

    def answer_batch(self, calls: Sequence[Call], hidden: Sequence[str] = ()) -> list[Result]:
        snapshot, limits = self.snapshot, self.limits
        if hidden:
            limits = limits.hiding(list(snapshot.calls.rows_of(hidden)[:, None]))
        queries = snapshot.encode(tokenize(calls))
        nearest = snapshot.nearest(queries, self.options.depth, self.effort, limits)
        voters = snapshot.voters(queries, self.options.voters, nearest, limits)
        return self._conclude(snapshot, calls, queries, nearest, voters)

    def _stored(self, ids: Sequence[str]) -> list[Call]:
        return list(self.snapshot.calls.calls(self.snapshot.calls.rows_of(ids)))


def as_calls(items: Iterable[str | Call] | str | Call) -> Iterator[Call]:
    for number, item in enumerate([items] if isinstance(items, str | Call) else items, 1):
        if not isinstance(item, str | Call):
            raise InputError(f"item {number} is a {type(item).__name__}; give text or a Call")
        yield (
            item
            if isinstance(item, Call)
            else Call(f"text-{number}", None, [Turn("", item)], place=TYPED)
        )


def tokenize(calls: Iterable[str | Call] | str | Call) -> Transcripts:
    return Transcripts.from_turns(call.turns for call in as_calls(calls))
