"""`discover` and `flag_new_themes`: calls in, described groups out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from qindex.callers import number_callers
from qindex.calls import Call
from qindex.corpus import Corpus
from qindex.discovery.clustering import NO_GROUP, Clustering, cluster, extend, sample_rows
from qindex.discovery.description import Describer, suggest_names
from qindex.discovery.embeddings import with_embeddings
from qindex.discovery.groups import Discovery, Group, MapSample
from qindex.discovery.new_themes import find_new_themes
from qindex.errors import InputError, UsageError
from qindex.index import Index
from qindex.inputs import as_calls
from qindex.results import NewGroup, Result
from qindex.runtime.arrays import I64
from qindex.runtime.progress import step, track
from qindex.runtime.threads import using_threads
from qindex.settings import Settings, System, settings_of
from qindex.text.masking import mask_calls

# Its distance is the default system's too. Only the neighbours are needed, and no other scorer.
_DEFAULT_SYSTEM = "weighted"
# A call is on its group's edge if under this share of its links stay in the group.
_CORE_SUPPORT = 0.7
_MAP_CALLS = 1_000

# The new-theme test pools at most so many calls, so its time does not depend on the index's size.
_BATCH_SAMPLE, _STORED_SAMPLE = 6_000, 6_000
_MIN_SAMPLED_PER_THEME = 20
_PROBES_PER_GROUP, _PROBE_NEIGHBOURS = 20, 10
_MIN_CALLERS = 3


def discover(
    calls: Iterable[Call | str] | Index,
    *,
    groups: int | None = None,
    against: Index | None = None,
    system: System | None = None,
    seed: int = 0,
    threads: int | None = None,
    **settings: object,
) -> Discovery:
    """Group calls by theme, without using any labels that they have.

    Args:
        calls: calls or texts, or an index to group its stored calls.
        groups: how many groups to make. By default the calls decide.
        against: list only the groups that this index has no theme for. There may be none.
        system: the system whose distance finds the neighbours, as in `build`.
        seed: the same calls and seed give the same groups, in whatever order the calls come.
        threads: the most threads to use. By default there is one for each core.
        settings: changes to the system's settings, such as `exclude` or `mask`.

    Returns:
        The groups. Without `against`, every call that has a word is in exactly one.

    Raises:
        UsageError: `groups` is out of range, or is given with `against`.
        InputError: an id is repeated, no call has a word, or `against` has no labels.
    """
    if groups is not None and against is not None:
        raise UsageError(
            "the test decides how many groups are new; drop `groups=...` or `against=...`"
        )
    if groups is not None and groups < 1:
        raise UsageError(f"`groups=...` must be at least 1, not {groups}")
    if against is not None and not against.themes:
        raise InputError("the index has no themes to compare with; drop `against=...`")
    index = calls if isinstance(calls, Index) else against
    chosen = _settings(system, index).changed(**settings)
    given = calls.calls() if isinstance(calls, Index) else as_calls(calls)
    with using_threads(threads):
        stored = calls if isinstance(calls, Index) else None
        batch = _Batch.read(list(track(given, "Reading calls")), chosen, stored)
        if not batch.calls:
            raise InputError("no call has a word, so there is nothing to group")
        if against is None:
            return _describe(batch, cluster(batch.corpus, chosen, groups, seed), only_new=False)
        return _describe(batch, _new_groups(batch, against, chosen, seed), only_new=True)


def flag_new_themes(
    calls: Sequence[Call | str], results: Iterable[Result], index: Index, *, seed: int = 0
) -> list[Result]:
    """Run the test of `discover(calls, against=index)`, and send the calls it finds to review.

    Args:
        calls: a batch, such as a day's calls. A new theme needs about 15 calls to show.
        results: what the index answered for each of `calls`, in order.
        index: the index that answered.
        seed: chooses the samples.

    Returns:
        The results in order. Those of a new theme have the status "review", the reason
        "new-theme" and their `new_group`.
    """
    flagged = [result for _, result in zip(calls, results, strict=True)]
    if not index.themes:
        return flagged
    # A query may repeat an id, so the calls go by their position.
    numbered = [replace(call, id=str(at)) for at, call in enumerate(as_calls(calls))]
    settings = _settings(None, index)
    batch = _Batch.read(numbered, settings)
    if len(batch.calls) < _MIN_CALLERS:
        return flagged
    for group in _describe(batch, _new_groups(batch, index, settings, seed), only_new=True).groups:
        examples = dict(zip(group.example_ids, group.examples, strict=True))
        for id_ in group.ids:
            flagged[int(id_)] = structs.replace(
                flagged[int(id_)],
                status="review",
                reason="new-theme",
                new_group=NewGroup(group.name, group.words, examples.get(id_)),
            )
    return flagged


@dataclass(frozen=True, eq=False)
class _Batch:
    """The masked calls that have a word, as objects and as a corpus, and the ids of the others."""

    calls: list[Call]
    corpus: Corpus
    callers: I64
    empty: list[str]

    @classmethod
    def read(cls, calls: list[Call], settings: Settings, index: Index | None = None) -> "_Batch":
        """`index` is where the calls are stored, if they are."""
        calls = mask_calls(calls) if settings.mask else calls
        bare = (Call(call.id, None, call.turns, place=call.place) for call in calls)
        corpus = with_embeddings(Corpus.to_store(bare, mask=False), settings, index or calls)
        lengths = np.diff(corpus.transcripts.offsets)
        empty = [calls[row].id for row in np.flatnonzero(lengths == 0)]
        if empty:
            corpus = corpus.take(np.flatnonzero(lengths))
            calls = [calls[row] for row in np.flatnonzero(lengths)]
        callers = number_callers([{**call.metadata, "group": call.group} for call in calls])
        return cls(calls, corpus, np.array(callers, np.int64), empty)


def _settings(system: System | None, index: Index | None) -> Settings:
    """The system's settings. By default they take from an index how it reads text."""
    if system is not None or index is None:
        return settings_of(system or _DEFAULT_SYSTEM, {})
    kept = ("mask", "exclude", "classes")
    return settings_of(_DEFAULT_SYSTEM, {name: getattr(index.settings, name) for name in kept})


def _new_groups(batch: _Batch, index: Index, settings: Settings, seed: int) -> Clustering:
    sample = sample_rows(batch.corpus, _BATCH_SAMPLE, seed)
    sampled, stored = batch.corpus.take(sample), index.sample(_STORED_SAMPLE, seed)
    is_whole_index = len(stored) < _STORED_SAMPLE
    stored = stored.take(sample_rows(stored, len(stored), seed))  # limits the copies of a text
    stored = with_embeddings(stored, settings, index)
    with step("Looking for new themes"):
        found = find_new_themes(sampled, stored, settings, seed)
        probes = [
            batch.calls[row] for rows in found.members for row in sample[rows[:_PROBES_PER_GROUP]]
        ]
        if not is_whole_index and (missed := _undersampled_neighbours(probes, index, stored)):
            more = Corpus.to_store(index.calls(missed), mask=False)
            stored = Corpus.join(stored, with_embeddings(more, settings, index))
            found = find_new_themes(sampled, stored, settings, seed)
    groups = np.full(len(sample), NO_GROUP)
    shared = (
        rows
        for rows in found.members
        if len(np.unique(batch.callers[sample[rows]])) >= _MIN_CALLERS
    )
    for number, rows in enumerate(shared):
        groups[rows] = number
    return extend(batch.corpus, sample, found.graph, groups)


def _undersampled_neighbours(probes: list[Call], index: Index, stored: Corpus) -> list[str]:
    """The probes' stored neighbours whose theme is so rare that the sample all but lacks it."""
    sampled = Counter(stored.labels)
    missed = {
        neighbor.id
        for result in (index.query(probes, top=_PROBE_NEIGHBOURS) if probes else ())
        for neighbor in result.neighbors
        if neighbor.label is not None and sampled[neighbor.label] < _MIN_SAMPLED_PER_THEME
    }
    return sorted(missed - set(stored.ids))


def _describe(batch: _Batch, clustering: Clustering, *, only_new: bool) -> Discovery:
    groups, support, sample, graph = clustering
    numbers, sizes = np.unique(groups[groups != NO_GROUP], return_counts=True)
    largest_first = numbers[np.argsort(-sizes, kind="stable")].tolist()
    describer = Describer(graph, [batch.calls[row] for row in sample], batch.callers[sample])
    descriptions = [
        describer.describe(np.flatnonzero(groups[sample] == group))
        for group in track(largest_first, "Describing groups", len(largest_first))
    ]
    names, ids = suggest_names(descriptions), batch.corpus.id_array
    described, numbered = [], np.zeros(len(groups), np.int64)
    for at, group in enumerate(largest_first):
        rows = np.flatnonzero(groups == group)
        numbered[rows] = at + 1
        # A loosely knit group still keeps its better half. A call with no link is always edge.
        threshold = max(min(_CORE_SUPPORT, float(np.median(support[rows]))), 1e-9)
        described.append(
            Group(
                number=at + 1,
                name=names[at],
                size=len(rows),
                ids=ids[rows].tolist(),
                edge=ids[rows[support[rows] < threshold]].tolist(),
                **descriptions[at]._asdict(),
            )
        )
    drawn = min(len(sample), _MAP_CALLS)
    to_draw = MapSample(graph.vectors[:drawn], numbered[sample[:drawn]])
    return Discovery(described, len(groups) + len(batch.empty), batch.empty, only_new, to_draw)
