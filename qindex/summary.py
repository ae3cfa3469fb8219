"""What an index holds, in brief."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from qindex.quaternions.quantisation import EXACT_LEVELS, LEVELS
from qindex.quaternions.term_stats import count_members
from qindex.query import effort_for
from qindex.reader import IndexReader
from qindex.runtime.arrays import Bools
from qindex.settings import Settings
from qindex.store.commit import Commit
from qindex.store.shard import Shard
from qindex.stored_spellings import stored_spellings
from qindex.text.chunks import words_in
from qindex.text.masking import PLACEHOLDERS

_BEST_TERMS = 8
_ENTRIES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class ThemeSummary:
    """A theme's number of calls, and the words and chunks that set it apart."""

    calls: int
    words: list[str]
    chunks: list[str]


@dataclass(frozen=True)
class Summary:
    """What `Index.info` returns.

    Attributes:
        words: how many were said in all.
        quaternions: how many distinct ones there are.
        search: the one that "auto" takes.
        held_out_accuracy: measured while calibrating confidence, and corrected for `label_noise`.
            None with too few labels.
        label_noise: the estimated share of wrong labels, or 0 if there is no clear sign of any.
        review_below: the least confidence that is accepted.
        trials: what tuning tried.
        shards: the number of shard files, or 0 for an index in one file.
        masked: how many placeholders of each kind the stored calls have.
    """

    format_version: int
    calls: int
    labelled: int
    added_since_fit: int
    words: int
    vocabulary: int
    quaternions: int
    search: str
    held_out_accuracy: float | None
    label_noise: float | None
    review_below: float | None
    settings: Settings
    themes: dict[str, ThemeSummary]
    trials: list[dict[str, Any]] = field(default_factory=list)
    shards: int = 0
    masked: dict[str, int] = field(default_factory=dict)


def summarise(commit: Commit, reader: IndexReader) -> Summary:
    """This also verifies every shard."""
    counts, stats = list(reader.map(_verify_and_count)), reader.term_stats()
    model, confidence, settings = commit.model, commit.confidence, commit.model.settings
    has_weight: Bools = model.vocabulary.look_up(stats.terms)[1] > 0
    is_chunk = np.array([words_in(term) > 1 for term in stats.terms], np.bool_)
    words = stats.best_terms(_BEST_TERMS, has_weight & ~is_chunk)
    chunks = stats.best_terms(_BEST_TERMS, has_weight & is_chunk)
    shown = {term for best in (words, chunks) for terms in best.values() for term in terms}
    spell = stored_spellings(reader, (stats.terms[term] for term in shown)).spell
    efforts = [effort_for(ref, settings.k, "auto", settings.recall) for ref in commit.shards]
    targets = settings.target_accuracy, settings.review_rate
    return Summary(
        format_version=commit.format_version,
        calls=stats.size,
        labelled=int(np.count_nonzero(reader.themes()[1][reader.live_rows] >= 0)),
        added_since_fit=stats.size - commit.fitted_calls,
        words=sum(each.words for each in counts),
        vocabulary=model.vocabulary.size,
        quaternions=len(set().union(*(each.quaternions for each in counts))),
        search="approx" if any(efforts) else "exact",
        held_out_accuracy=confidence.accuracy if confidence else None,
        label_noise=confidence.label_noise if confidence else None,
        review_below=confidence.threshold(*targets) if confidence else None,
        settings=settings,
        themes={
            name: ThemeSummary(
                theme.size,
                [spell(stats.terms[term]) for term in words[name]],
                [spell(stats.terms[term]) for term in chunks[name]],
            )
            for name, theme in stats.themes.items()
        },
        trials=commit.tuning_trials,
        shards=0 if commit.shard_calls is None else len(commit.shards),
        masked=dict(sum((each.masked for each in counts), Counter[str]())),
    )


class _ShardCounts(NamedTuple):
    words: int
    quaternions: list[bytes]
    masked: Counter[str]


def _verify_and_count(shard: Shard) -> _ShardCounts:
    shard.verify()
    forward, rows = shard.forward, shard.live_rows
    is_used = np.ones(len(forward.codebook.norms), np.bool_)
    levels = np.zeros(LEVELS, np.int64)
    for start in range(0, len(forward.entries), _ENTRIES_AT_ONCE):
        entries = forward.entries[start : start + _ENTRIES_AT_ONCE]
        levels += np.bincount(entries.astype(np.uint8), minlength=LEVELS)
    is_used[:EXACT_LEVELS] = levels[:EXACT_LEVELS] > 0

    kinds = {placeholder.lower(): kind for kind, placeholder in PLACEHOLDERS.items()}
    masked = Counter[str]()
    if not kinds.keys().isdisjoint(shard.terms):
        said = count_members(forward, shard.terms, {"all": rows}).themes["all"]
        for term, count in zip(said.terms.tolist(), said.occurrences.tolist(), strict=True):
            if kind := kinds.get(shard.terms[term]):
                masked[kind] = count
    quaternions = forward.codebook.take(np.flatnonzero(is_used)).keys()
    return _ShardCounts(int(shard.word_counts[rows].sum()), quaternions, masked)
