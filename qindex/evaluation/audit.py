"""Check the stored calls against each other, for wrong labels and near-duplicates."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from qindex.classify.classifier import Neighbourhood, Queries
from qindex.classify.model import number_themes
from qindex.classify.multilabel import has_label, theme_table
from qindex.classify.vote import Vote
from qindex.corpus import Corpus
from qindex.errors import UsageError
from qindex.evaluation import theme_audit
from qindex.index import Index
from qindex.options import QueryOptions, Search
from qindex.results import Audit, Duplicates, Suspect
from qindex.runtime.arrays import I64
from qindex.runtime.progress import step
from qindex.runtime.threads import in_parallel, split_range
from qindex.search.row_filter import RowFilter
from qindex.settings import Settings
from qindex.shard_search import ShardQuery

DEFAULT_OVERLAP = 0.8
_CANDIDATE_COPIES = 3
_SMOOTHING = 0.02  # keeps the odds against a label with no vote finite


class _Link(NamedTuple):
    """Two rows that are near-duplicates."""

    row: int
    other: int
    overlap: float


def audit(index: Index, *, search: Search = "auto", overlap: float = DEFAULT_OVERLAP) -> Audit:
    """Find wrong labels, near-duplicates, and themes that should be merged or split.

    A label is suspect if the call's neighbours outvote it. The call's copies and its group have no
    vote, nor has the system's centroid or linear model, which has learnt the label in question.

    Args:
        index: the index whose stored calls are checked.
        search: "exact", "approx", or "auto" for whichever does less work.
        overlap: the share of their pairs of adjacent words that near-duplicates have in common.

    Raises:
        UsageError: `overlap` is out of range.
    """
    if not 0 < overlap <= 1:
        raise UsageError(f"overlap must be above 0 and at most 1, not {overlap}")
    searcher = index.searcher()
    reader, settings = searcher.reader, searcher.model.settings
    # The neighbours decide alone here, so they need more voters than beside a linear model.
    k = max(settings.k, Settings().k) if searcher.model.linear else settings.k
    efforts = searcher.efforts(k, QueryOptions(search=search).search, settings.recall)
    rows = reader.live_rows
    calls = reader.corpus(rows)
    batches = [np.arange(*span) for span in split_range(len(rows), least=256, most=256)]
    suspects, links = list[Suspect](), list(_exact_copies(calls))

    names = searcher.model.themes
    depth = min(theme_audit.NEIGHBOURS, k)
    neighbour_themes = np.full((len(rows), depth), -1)

    def check(batch: I64) -> tuple[list[Suspect], list[_Link]]:
        own = calls.take(batch)
        queries = Queries.encode(own.transcripts, searcher.model, own.embeddings)
        keys = reader.split_columns.keys
        query = ShardQuery(queries.vectors, k, k, queries.dense)
        found = searcher.search(query, efforts, RowFilter(keys=keys, excluded=keys[rows[batch]]))
        near = searcher.neighbours(found, 0, k)
        nearest_themes = near.calls.themes[near.voters.rows[:, :depth]]
        neighbour_themes[batch, : nearest_themes.shape[1]] = nearest_themes
        copies = found.nearest.rows[:, :_CANDIDATE_COPIES]
        copies = np.where(copies < 0, -1, rows.searchsorted(copies))
        suspects = _suspects(own, near.calls, near.calls.vote(near.voters, None))
        return list(suspects), list(_near_copies(calls, batch, copies, overlap))

    with step("Auditing", len(batches)) as advance:
        for batch_suspects, batch_links in in_parallel(check, batches):
            suspects += batch_suspects
            links += batch_links
            advance(1)
    suspects.sort(key=lambda suspect: (-round(suspect.odds, 9), suspect.id))
    themes = number_themes(calls.labels, names)
    return Audit(
        calls=len(calls),
        labelled=int(calls.labelled.sum()),
        suspects=suspects,
        duplicates=_gather(calls, links),
        merges=theme_audit.suggest_merges(names, themes, neighbour_themes),
        splits=theme_audit.suggest_splits(index),
    )


def _suspects(calls: Corpus, near: Neighbourhood, vote: Vote) -> Iterator[Suspect]:
    ids, names, themes = near.calls.ids, near.model.themes, near.theme_table
    labels, winners = theme_table(calls, names), vote.winners
    own = labels[:, 0]
    for row in np.flatnonzero((own >= 0) & (winners >= 0) & ~has_label(labels, winners)):
        label_share, suggested_share = vote.shares[row, [own[row], winners[row]]].tolist()
        voters = vote.voters.rows[row]
        yield Suspect(
            id=calls.ids[row],
            label=names[own[row]],
            label_share=label_share,
            suggested=names[winners[row]],
            suggested_share=suggested_share,
            odds=(suggested_share + _SMOOTHING) / (label_share + _SMOOTHING),
            neighbors=[ids[voter] for voter in voters[(themes[voters] == winners[row]).any(1)][:3]],
        )


def _exact_copies(calls: Corpus) -> Iterator[_Link]:
    spoken = np.flatnonzero(np.diff(calls.transcripts.offsets))
    firsts: dict[int, int] = {}
    for row, digest in zip(
        spoken.tolist(), calls.transcripts.digests[spoken].tolist(), strict=True
    ):
        if (first := firsts.setdefault(digest, row)) != row:
            yield _Link(first, row, 1.0)


def _near_copies(calls: Corpus, rows: I64, candidates: I64, least: float) -> Iterator[_Link]:
    """Check each call's nearest. Distance is no proof: a small vocabulary puts many calls at 0."""
    tokens, offsets = calls.transcripts.tokens, calls.transcripts.offsets

    def pairs_in(row: int) -> I64:
        """The distinct pairs of adjacent words, with the call's two ends as a word."""
        words = np.concatenate([[-1], tokens[offsets[row] : offsets[row + 1]], [-1]]) + 1
        return np.unique_counts(words[:-1] << 32 | words[1:]).values

    for row, others in zip(rows.tolist(), candidates.tolist(), strict=True):
        own = pairs_in(row)
        for other in (other for other in others if other >= 0):
            theirs = pairs_in(other)
            shared = len(np.intersect1d(own, theirs, assume_unique=True))
            if (overlap := 2 * shared / (len(own) + len(theirs))) >= least:
                yield _Link(row, other, overlap)


def _gather(calls: Corpus, links: list[_Link]) -> list[Duplicates]:
    """The sets of linked calls: those with clashing labels first, then the closest."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(row for link in links for row in (link.row, link.other))
    for one, other, _ in links:
        sets.merge(one, other)
    # In falling order, so that each set is left with its weakest link.
    weakest = {
        sets[row]: overlap for row, _, overlap in sorted(links, key=lambda link: -link.overlap)
    }
    gathered = [_duplicates(calls, sets.subset(root), overlap) for root, overlap in weakest.items()]
    return sorted(gathered, key=lambda each: (not each.labels_clash, -each.overlap, each.ids))


def _duplicates(calls: Corpus, rows: Iterable[int], overlap: float) -> Duplicates:
    by_id = sorted(rows, key=calls.ids.__getitem__)
    labels = [calls.labels[row] for row in by_id]
    clash = len(set(labels) - {None}) > 1
    return Duplicates([calls.ids[row] for row in by_id], labels, clash, overlap)
